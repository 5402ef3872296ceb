"""Gathers the licence of everything that goes into a build."""

import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from importlib.metadata import Distribution, distributions
from pathlib import Path

from greyzone_resources import CJK_FONT

FILE = "THIRD-PARTY-LICENCES.txt"
_LICENCE_NAME = re.compile(r"licen[cs]e|copying|copyright|notice", re.I)
_PREFACE = """Greyzone is built with the software below, each under its own terms.

Qt and PySide6 are used unchanged under the GNU LGPL version 3. They are separate libraries in this folder, which you
may replace; The Qt Company publishes their source. The MNI152 template is copyright 1993-2009 Louis Collins, McConnell
Brain Imaging Centre, Montreal Neurological Institute, McGill University. Each model's data and terms are in its
MODEL_CARD.md."""


def text_for(sources: Sequence[Path]) -> str:
    bundled = set(sources)
    parts = {
        f"{own.name} {own.version}": "\n\n".join(_terms(own))
        for own in distributions()
        if own.name != "greyzone" and any(Path(str(file.locate())) in bundled for file in own.files or ())
    }
    parts["WenQuanYi Micro Hei"] = _read(CJK_FONT.with_name("LICENSE.txt"))
    parts[f"Python {sys.version.split()[0]}"] = "".join(
        map(_read, Path(sys.base_prefix).glob("lib/python*/LICENSE.txt"))
    )
    parts |= _system_packages([path for path in bundled if path.parts[1:2] in (("lib",), ("usr",))])
    sections = (f"{'=' * 80}\n{name}\n{'=' * 80}\n{text}" for name, text in sorted(parts.items()))
    return "\n\n".join([_PREFACE, *sections])


def _terms(package: Distribution) -> Iterator[str]:
    yield from (line for key in ("License-Expression", "License") for line in package.metadata.get_all(key, []))
    for file in package.files or ():
        if _LICENCE_NAME.search(file.name) and file.suffix not in (".py", ".pyc"):
            yield _read(Path(str(file.locate())))


def _system_packages(libraries: list[Path]) -> dict[str, str]:
    if not (libraries and shutil.which("dpkg")):
        return {}
    patterns = [f"*/{path.name}" for path in libraries]
    listed = subprocess.run(["dpkg", "--search", *patterns], capture_output=True, text=True).stdout
    files = {name: Path("/usr/share/doc", name, "copyright") for name in re.findall(r"^[\w.+-]+", listed, re.M)}
    shared = {path.name: path for path in Path("/usr/share/common-licenses").glob("*GPL-*")}
    return {name: _read(path) for name, path in (files | shared).items() if path.exists()}


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
