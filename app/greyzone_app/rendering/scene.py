"""The VTK scene: a volume, the outlined findings and the crosshair, rendered off screen."""

import re
from functools import cache
from typing import Any

import numpy as np
import vtkmodules.vtkRenderingOpenGL2
import vtkmodules.vtkRenderingVolumeOpenGL2  # noqa: F401  These two register VTK's OpenGL classes.
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkObject, vtkUnsignedCharArray
from vtkmodules.vtkCommonDataModel import vtkImageData, vtkPiecewiseFunction
from vtkmodules.vtkCommonMath import vtkMatrix4x4
from vtkmodules.vtkFiltersCore import vtkFlyingEdges3D, vtkWindowedSincPolyDataFilter
from vtkmodules.vtkFiltersGeneral import vtkCursor3D
from vtkmodules.vtkRenderingCore import (
    vtkActor,
    vtkCellPicker,
    vtkColorTransferFunction,
    vtkPolyDataMapper,
    vtkRenderer,
    vtkRenderWindow,
    vtkVolume,
)
from vtkmodules.vtkRenderingVolume import vtkFixedPointVolumeRayCastMapper, vtkGPUVolumeRayCastMapper

from greyzone.domain.errors import Refusal
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume
from greyzone_app.rendering.process import NO_OPENGL

Colour = tuple[float, float, float]


class Scene:
    def __init__(self) -> None:
        vtkObject.GlobalWarningDisplayOff()
        self._renderer, self._window = vtkRenderer(), vtkRenderWindow()
        self._window.SetOffScreenRendering(True)
        self._window.SetMultiSamples(0)
        self._window.AddRenderer(self._renderer)
        self._window.Render()
        if not (name := re.search(r"renderer string:\s*(.+)", self._window.ReportCapabilities() or "")):
            raise Refusal(NO_OPENGL)
        self._name = name[1].strip()
        self._volume, self._cursor, self._findings = vtkVolume(), vtkCursor3D(), list[Any]()
        self._cursor.AllOff()
        self._cursor.AxesOn()
        self._renderer.AddActor(_actor(self._cursor, (0.35, 0.65, 1.0), lit=False))
        self._renderer.AddVolume(self._volume)
        self._renderer.GetActiveCamera().ParallelProjectionOn()

    def describe(self) -> str:
        return self._name

    def show_volume(self, opacities: Volume) -> None:
        # The GPU mapper is five times slower than this one where OpenGL is emulated.
        emulated = re.search("llvmpipe|softpipe|swrast|software", self._name, re.I)
        mapper = vtkFixedPointVolumeRayCastMapper() if emulated else vtkGPUVolumeRayCastMapper()
        mapper.SetInputData(_image(opacities.voxels))
        mapper.SetAutoAdjustSampleDistances(False)
        opacity, colour = vtkPiecewiseFunction(), vtkColorTransferFunction()
        for value, alpha, rgb in (
            (0, 0, (0.3, 0.4, 0.5)),
            (45, 0.014, (0.7, 0.72, 0.75)),
            (255, 0.3, (0.95, 0.85, 0.8)),
        ):
            opacity.AddPoint(value, alpha)
            colour.AddRGBPoint(value, *rgb)
        look = self._volume.GetProperty()
        look.SetScalarOpacity(opacity)
        look.SetColor(colour)
        look.SetInterpolationTypeToLinear()
        self._volume.SetMapper(mapper)
        _place(self._volume, opacities)
        corners = opacities.geometry.corners_lps_mm
        self._cursor.SetModelBounds(*np.stack([corners.min(axis=0), corners.max(axis=0)], axis=1).ravel())

    def show_findings(self, findings: list[tuple[Volume, Colour]]) -> None:
        while self._findings:
            self._renderer.RemoveActor(self._findings.pop())
        for mask, colour in findings:
            surface, smooth = vtkFlyingEdges3D(), vtkWindowedSincPolyDataFilter()
            surface.SetInputData(_image(np.pad(mask.voxels > 0, 1).astype(np.uint8), origin=-1))
            surface.SetValue(0, 0.5)
            smooth.SetInputConnection(surface.GetOutputPort())
            self._findings.append(_actor(smooth, colour, lit=True))
            _place(self._findings[-1], mask)
            self._renderer.AddActor(self._findings[-1])

    def render(
        self, size: tuple[int, int], cursor_lps_mm: Array, turn_degrees: tuple[float, float], zoom: float
    ) -> Array:
        """(rows, columns, 3), seen from the front when `turn_degrees` (azimuth, elevation) is zero."""
        self._window.SetSize(*size)
        self._cursor.SetFocalPoint(*cursor_lps_mm)
        azimuth, elevation = np.radians(turn_degrees)
        towards = np.array(
            [np.sin(azimuth) * np.cos(elevation), -np.cos(azimuth) * np.cos(elevation), np.sin(elevation)]
        )
        centre = np.array(self._volume.GetCenter())
        focus = cursor_lps_mm + (centre - cursor_lps_mm) / max(zoom, 1)
        camera = self._renderer.GetActiveCamera()
        camera.SetFocalPoint(*focus)
        camera.SetPosition(*(focus + 1000 * towards))
        camera.SetViewUp(0, 0, 1)
        camera.SetParallelScale(0.33 * self._volume.GetLength() / zoom / min(1, size[0] / size[1]))
        self._renderer.ResetCameraClippingRange()
        self._window.Render()
        pixels = vtkUnsignedCharArray()
        self._window.GetPixelData(0, 0, size[0] - 1, size[1] - 1, 1, pixels, 0)
        return vtk_to_numpy(pixels).reshape(size[1], size[0], 3)[::-1].copy()

    def finding_at(self, x: float, y: float) -> int | None:
        """The place, in the list last shown, of the finding under a pixel counted from the top left."""
        picker = vtkCellPicker()
        picker.PickFromListOn()
        for actor in self._findings:
            picker.AddPickList(actor)
        picker.Pick(x, self._window.GetSize()[1] - y, 0, self._renderer)
        return self._findings.index(picker.GetActor()) if picker.GetActor() else None


@cache
def the_scene() -> Scene:
    return Scene()


def _image(voxels: Array, origin: int = 0) -> Any:
    image = vtkImageData()
    image.SetDimensions(*voxels.shape[::-1])
    image.SetOrigin(origin, origin, origin)
    image.GetPointData().SetScalars(numpy_to_vtk(voxels.ravel(), deep=True))
    return image


def _place(prop: Any, volume: Volume) -> None:
    matrix = vtkMatrix4x4()
    matrix.DeepCopy(volume.geometry.affine[:, [2, 1, 0, 3]].ravel().tolist())
    prop.SetUserMatrix(matrix)


def _actor(source: Any, colour: Colour, *, lit: bool) -> Any:
    mapper, actor = vtkPolyDataMapper(), vtkActor()
    mapper.SetInputConnection(source.GetOutputPort())
    mapper.ScalarVisibilityOff()
    actor.SetMapper(mapper)
    actor.GetProperty().SetColor(*colour)
    actor.GetProperty().SetAmbient(0.3)
    actor.GetProperty().SetLighting(lit)
    return actor
