"""The `greyzone-app` command."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from greyzone.cli.arguments import Version
from greyzone.domain.errors import Refusal
from greyzone_app.system_libraries import has_display, missing_libraries


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="greyzone-app", description="Opens Greyzone. For research; not a medical device."
    )
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="scans or a cohort table to import")
    parser.add_argument("--demo", action="store_true", help="use a throwaway workspace with synthetic scans")
    parser.add_argument("--self-test", action="store_true", help="run the demo off screen, label a finding, and exit")
    parser.add_argument("--workspace", type=Path, metavar="DIR", help="default: Greyzone in your data directory")
    parser.add_argument("--version", action=Version)
    given = parser.parse_args(arguments)
    headless = given.self_test or (
        given.demo and (not has_display() or os.environ.get("QT_QPA_PLATFORM") == "offscreen")
    )
    if headless:
        # The off-screen platform warns of each thing that only a real window can do.
        os.environ.update(QT_QPA_PLATFORM="offscreen", QT_LOGGING_RULES="default.warning=false")
    try:
        if missing := missing_libraries(windowed=os.environ.get("QT_QPA_PLATFORM", "xcb") == "xcb"):
            raise Refusal(missing)
        if not has_display() and "QT_QPA_PLATFORM" not in os.environ:
            raise Refusal(
                "There is no display to open a window on. `greyzone-app --demo` and `greyzone` work without one."
            )

        from greyzone_app import headless as off_screen
        from greyzone_app import windows

        if headless:
            return off_screen.self_test() if given.self_test else off_screen.demo(Path("greyzone-demo.png"))
        return windows.run(given.workspace, given.paths, demo=given.demo)
    except Refusal as error:
        print(error, file=sys.stderr)
        return 1
