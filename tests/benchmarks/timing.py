import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np


def seconds(work, repeats=5):
    """The median of several runs, after one that warms up."""
    work()
    return float(np.median([once(work)[0] for _ in range(repeats)]))


def once(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def duration(value_s):
    return f"{value_s:.2f} s" if value_s >= 1 else f"{value_s * 1000:.{1 if value_s < 0.1 else 0}f} ms"


def against(name, ours_s, peer, peer_s):
    return name, duration(ours_s), f"{peer}: {duration(peer_s)} ({peer_s / ours_s:.1f}×)"


def peak_bytes():
    """Of this process, on Linux. `ru_maxrss` would inherit the parent's peak."""
    return 1024 * int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def in_new_process(function, *arguments):
    """So that one measurement's memory and warm libraries do not reach the next."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()
