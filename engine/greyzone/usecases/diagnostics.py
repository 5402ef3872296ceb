"""What this installation runs on."""

import platform

LIBRARIES = ("torch", "numpy", "scipy", "pydicom", "nibabel", "imagecodecs", "PySide6-Essentials", "vtk")


def versions() -> dict[str, str]:
    from importlib.metadata import version

    return {"greyzone": version("greyzone"), "python": platform.python_version()} | {
        name: version(name) for name in LIBRARIES
    }


def device_name() -> str:
    """Loads torch, which takes a second or more."""
    from greyzone.models.device import best_device, describe

    return describe(best_device())
