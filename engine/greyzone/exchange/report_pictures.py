"""The pictures of a report, as PNG."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from greyzone.domain.assessment import Plot
from greyzone.domain.reports import KeyImage
from greyzone.imaging.geometry import Array
from greyzone.imaging.volume import Volume
from greyzone.imaging.windowing import grey_levels
from greyzone.tasks.sample import Sample

PLOT_INCHES = (3.3, 1.7)
_WIDTH_PX, _SCALE_MM = 420, 10
_OUTLINE_RGB = (56, 212, 255)
_LETTERS = (("R", "L"), ("A", "P"), ("I", "S"))
"""The low and the high end of each LPS axis."""


def key_images(samples: Sequence[Sample], keys: Sequence[KeyImage]) -> list[bytes]:
    """All at one scale, so that growth shows."""
    pairs = list(zip(samples, keys, strict=True))
    field_mm = max((np.delete(_extent_mm(sample.image.upright()), key.axis).max() for sample, key in pairs), default=0)
    return [_key_image(sample, key, _WIDTH_PX / field_mm) for sample, key in pairs]


def _extent_mm(image: Volume) -> Array:
    return np.multiply(image.geometry.shape, image.geometry.spacing_mm)


def _key_image(sample: Sample, key: KeyImage, px_per_mm: float) -> bytes:
    """The widest slice of the outline, in radiological orientation."""
    image, outline = sample.image.upright(), sample.outline.upright()
    down, across = (axis for axis in range(3) if axis != key.axis)
    widest = int(np.count_nonzero(outline.voxels, axis=(down, across)).argmax())
    size_px = np.ceil(_extent_mm(image)[[across, down]] * px_per_mm).astype(int).tolist()

    def enlarged(plane: Array, smoothing: Image.Resampling) -> Image.Image:
        # Slices count from foot to head, and a picture's rows from the top.
        upright = np.ascontiguousarray(plane[::-1] if down == 0 else plane)
        return Image.fromarray(upright).resize(size_px, smoothing)

    grey = grey_levels(image.voxels.take(widest, key.axis), key.window, inverted=image.inverted)
    pixels = np.array(enlarged(grey, Image.Resampling.BICUBIC).convert("RGB"))
    inside = np.array(enlarged(outline.voxels.take(widest, key.axis), Image.Resampling.NEAREST)) > 0
    pixels[ndimage.binary_dilation(inside, iterations=2) & ~inside] = _OUTLINE_RGB
    picture = Image.new("RGB", (_WIDTH_PX, len(pixels)))
    picture.paste(Image.fromarray(pixels), ((_WIDTH_PX - size_px[0]) // 2, 0))
    draw, font, foot = ImageDraw.Draw(picture), ImageFont.load_default(22), picture.height - 10
    draw.line((10, foot, 10 + _SCALE_MM * px_per_mm, foot), "white", 3)
    words = {"ls": ((10, foot - 6), f"{_SCALE_MM} mm")}
    if image.sides_known:
        low, high = _LETTERS[2 - across]
        words |= {"lm": ((6, picture.height // 2), low), "rm": ((_WIDTH_PX - 6, picture.height // 2), high)}
    for anchor, (place, text) in words.items():
        draw.text(place, text, "white", font, anchor, stroke_width=2, stroke_fill="black")
    picture.save(packed := io.BytesIO(), "PNG", compress_level=1)
    return packed.getvalue()


def plot_picture(plot: Plot) -> bytes:
    figure = Figure(PLOT_INCHES, dpi=200)
    axes = figure.add_axes((0.15, 0.2, 0.75, 0.68))
    for name, curve in plot.curves.items():
        axes.plot(*zip(*curve, strict=True), color="0.6", linewidth=0.8)
        axes.annotate(f" {name}", curve[-1], fontsize=6, va="center", color="0.35")
    x, y, low, high = np.array(plot.points).T
    axes.vlines(x, low, high, linewidth=1)
    axes.plot(x, y, "o", markersize=3.5)
    if plot.x_ticks:
        axes.set_xticks(list(plot.x_ticks), list(plot.x_ticks.values()))
    axes.set_title(" by ".join(filter(None, (plot.y_label, plot.x_label))), fontsize=7, loc="left", pad=3)
    axes.tick_params(labelsize=6)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(packed := io.BytesIO(), format="png")
    return packed.getvalue()
