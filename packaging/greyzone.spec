# One folder with the app and the command line, for Linux, Windows and macOS. `packaging/build.py` runs it.

import re
import sys
from importlib.metadata import files, version
from pathlib import Path

from PyInstaller.building.api import COLLECT, EXE, PYZ
from PyInstaller.building.build_main import Analysis
from PyInstaller.building.osx import BUNDLE
from PyInstaller.config import CONF
from PyInstaller.utils.hooks import collect_data_files, copy_metadata

from greyzone.tasks.brain.template import TEMPLATE_FILE, template_path
from greyzone.usecases.diagnostics import LIBRARIES
from greyzone_resources import ICON

HERE = Path(CONF["specpath"])
sys.path.insert(0, str(HERE))
import licences  # noqa: E402

VERSION = version("greyzone")
# imagecodecs loads each codec by name, and DICOM needs only these.
CODECS = ("_shared", "_shared_cython", "_imcd", "_jpeg2k", "_jpeg8", "_jpegls", "_jpegsof3", "_ljpeg")
# Libraries reach for these where they happen to be installed.
UNUSED_MODULES = """
    nilearn pandas sklearn joblib monai itk SimpleITK pyqtgraph napari tkinter IPython pytest _pytest hypothesis mypy
    huggingface_hub pip rich pygments pypdf sqlalchemy vtk networkx dask pydantic PIL._avif PIL.AvifImagePlugin
    scipy.stats scipy.optimize scipy.integrate scipy.interpolate scipy.io scipy.signal torch.utils.tensorboard
    PySide6.QtNetwork PySide6.QtQml PySide6.QtQuick PySide6.QtTest
"""
UNUSED_FILES = re.compile(
    r"torch/(test|include|share)/|torch/bin/(?!torch_shm_manager)|torch/lib/lib\w*(test|backend_with_compiler)"
    r"|PySide6/(Qt/)?translations/|Qt6(Qml|Quick|Pdf|Network|VirtualKeyboard)|virtualkeyboard|tuiotouch|qvnc"
    r"|/imageformats/|libqgtk3|^lib(cairo|gio|pango|pixman)|mpl-data/fonts/ttf/(STIX|DejaVuSerif|DejaVuSansMono)"
    r"|pydicom/data/(test_files|charset_files)/|sample_data/|/tests/data/|dist-info/(direct_url.json|RECORD)"
    # The computer's own OpenGL driver needs its own versions of these, which may be newer.
    r"|^lib(stdc\+\+|gcc_s|gbm|drm)\.so"
)

torch_settings = [
    ".".join(file.with_suffix("").parts)
    for file in files("torch")
    if file.suffix == ".py" and "config" in file.name and "install_config_module(" in file.read_text()
]
analysis = Analysis(
    [str(HERE / "entry.py")],
    pathex=[str(HERE.parent / root) for root in ("engine", "app", "resources")],
    datas=[
        *collect_data_files("greyzone_resources"),
        *collect_data_files("greyzone"),
        *collect_data_files("highdicom"),
        (str(template_path()), str(Path(TEMPLATE_FILE).parent)),
        *(
            entry
            for name in ("greyzone", "nilearn", "highdicom", "pynetdicom", *LIBRARIES)
            for entry in copy_metadata(name)
        ),
    ],
    hiddenimports=[
        *(f"imagecodecs.{codec}" for codec in CODECS),
        *(f"greyzone.imaging.formats.{name}" for name in ("nifti", "nrrd", "metaimage")),
    ],
    excludes=UNUSED_MODULES.split(),
    # torch's settings modules read their own source; the rest of it need not be there twice.
    module_collection_mode={"torch": "pyz"} | dict.fromkeys(torch_settings, "pyz+py"),
    hooksconfig={"matplotlib": {"backends": "Agg"}},
)
binaries, datas = (
    [entry for entry in entries if not UNUSED_FILES.search(Path(entry[0]).as_posix())]
    for entries in (analysis.binaries, analysis.datas)
)

details = None
if sys.platform == "win32":
    from PyInstaller.utils.win32 import versioninfo as info

    numbers = (*map(int, VERSION.split(".")), 0)
    names = {"ProductName": "Greyzone", "FileDescription": "Greyzone", "ProductVersion": VERSION}
    strings = info.StringTable("040904B0", [info.StringStruct(*pair) for pair in names.items()])
    details = info.VSVersionInfo(info.FixedFileInfo(numbers, numbers), [info.StringFileInfo([strings])])

modules, icon = PYZ(analysis.pure), None if sys.platform == "linux" else str(ICON)
# Only Windows needs a second program for a console. Elsewhere, build.py makes `greyzone` a link.
kinds = {"greyzone-app": False} | ({"greyzone": True} if sys.platform == "win32" else {})
programs = [
    EXE(modules, analysis.scripts, exclude_binaries=True, name=name, console=console, icon=icon, version=details)
    for name, console in kinds.items()
]
folder = COLLECT(*programs, binaries, datas, name="Greyzone")
if sys.platform == "darwin":
    BUNDLE(folder, name="Greyzone.app", icon=icon, version=VERSION, bundle_identifier="app.greyzone")
sources = [Path(source) for _, source, kind in (*analysis.pure, *binaries, *datas) if source and kind != "SYMLINK"]
Path(CONF["distpath"], licences.FILE).write_text(licences.text_for(sources), encoding="utf-8")
