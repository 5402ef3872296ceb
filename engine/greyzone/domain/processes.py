"""Helper processes must never outlive the program that started them."""

import multiprocessing
import os
import threading


def exit_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
