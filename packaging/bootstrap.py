"""Installs Greyzone into `.venv` with pinned versions, then opens the app, runs the tests or builds.

It uses only the standard library, and installs again only when the requirements have changed.
"""

import argparse
import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
CONSTRAINTS = ROOT / "packaging" / "constraints.txt"
OLDEST_PYTHON = (3, 11)
TARGETS = {
    # The extras to install, then the program to run with its arguments
    "demo": ("", "greyzone-app", "--demo"),
    "app": ("", "greyzone-app"),
    "test": ("[test]", "python", "-m", "pytest"),
    "build": ("[build]", "python", "packaging/build.py"),
    "benchmark": ("[test,benchmark]", "python", "tests/benchmarks/run.py"),
}


def install(extras: str) -> None:
    wanted = hashlib.sha256(b"".join([bytes(ROOT), CONSTRAINTS.read_bytes(), (ROOT / "pyproject.toml").read_bytes()]))
    stamp = ENVIRONMENT / f"installed{extras}"
    if stamp.exists() and stamp.read_text() == wanted.hexdigest():
        return
    print(f"Installing into {ENVIRONMENT}. The first time takes a few minutes.", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    pip = [str(PROGRAMS / "python"), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call(
        [*pip, "--constraint", str(CONSTRAINTS.relative_to(ROOT)), "--editable", f".{extras}"], cwd=ROOT
    ):
        sys.exit("The installation failed; pip's message is above.")
    stamp.write_text(wanted.hexdigest())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", choices=TARGETS)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="passed on to the program")
    given = parser.parse_args()
    if sys.version_info < OLDEST_PYTHON:
        sys.exit("Greyzone needs Python {}.{} or newer.".format(*OLDEST_PYTHON))
    extras, program, *arguments = TARGETS[given.target]
    install(extras)
    return subprocess.call([str(PROGRAMS / program), *arguments, *given.arguments], cwd=ROOT if extras else None)


if __name__ == "__main__":
    sys.exit(main())
