"""Makes the stand-alone folder and its archive in `dist`. Start it with `python3 packaging/bootstrap.py build`."""

import argparse
import platform
import re
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import licences
import torch

ROOT = Path(__file__).resolve().parent.parent
DIST = ROOT / "dist"
CPU_LIMIT_BYTES = 900 * 10**6
# Stripping would break the libraries that auditwheel has patched, so only the largest others are stripped.
_WORTH_STRIPPING = re.compile(r"torch/lib/libtorch|vtkmodules/|libpython|lib-dynload/|_CharLS|kiwisolver/")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", nargs="?", default="cpu", choices=("cpu", "cuda"))
    parser.add_argument("--no-archive", action="store_true")
    given = parser.parse_args()
    if (given.kind == "cuda") != bool(torch.version.cuda):
        sys.exit(f"A {given.kind} build needs that build of torch, not {torch.__version__}. See docs/building.md.")
    shutil.rmtree(DIST, ignore_errors=True)
    spec = ["--log-level", "WARN", "--distpath", str(DIST), str(ROOT / "packaging" / "greyzone.spec")]
    subprocess.run([sys.executable, "-m", "PyInstaller", "--noconfirm", *spec], cwd=ROOT, check=True)
    folder = DIST / "Greyzone"
    if sys.platform == "darwin":
        shutil.rmtree(folder)
        folder.mkdir()
        shutil.move(DIST / "Greyzone.app", folder)
    if sys.platform != "win32":
        (folder / "greyzone").symlink_to("Greyzone.app/Contents/MacOS/" * (sys.platform == "darwin") + "greyzone-app")
    shutil.move(DIST / licences.FILE, folder)
    shutil.copytree(ROOT / "docs", folder / "docs")
    shutil.copy(ROOT / "README.md", folder)
    files = [path for path in folder.rglob("*") if path.is_file() and not path.is_symlink()]
    if sys.platform == "linux":
        libraries = [path for path in files if ".so" in path.suffixes and _WORTH_STRIPPING.search(path.as_posix())]
        subprocess.run(["strip", "--strip-unneeded", *libraries], check=True)
    size_bytes = sum(path.stat().st_size for path in files)
    print(f"{folder}: {size_bytes / 1e6:.0f} MB")
    if given.kind == "cpu" and size_bytes > CPU_LIMIT_BYTES:
        sys.exit(f"That is over the limit of {CPU_LIMIT_BYTES // 10**6} MB.")
    if not given.no_archive:
        name = f"Greyzone-{version('greyzone')}-{platform.system()}-{platform.machine()}-{given.kind}".lower()
        # A zip would lose the links and the permission to run.
        print(shutil.make_archive(str(DIST / name), "zip" if sys.platform == "win32" else "gztar", DIST, folder.name))


if __name__ == "__main__":
    main()
