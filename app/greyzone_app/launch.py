"""The two entry points. Each calls `freeze_support` first, since a frozen app starts its workers by relaunching."""

import os
import sys
from multiprocessing import freeze_support

_OWNER_ONLY = 0o077


def app() -> None:
    freeze_support()
    os.umask(_OWNER_ONLY)
    from greyzone_app.main import main

    sys.exit(main(sys.argv[1:]))


def command() -> None:
    freeze_support()
    os.umask(_OWNER_ONLY)
    from greyzone.cli.main import main
    from greyzone_app.rendering.process import probe_opengl

    sys.exit(main(sys.argv[1:], probe_opengl))
