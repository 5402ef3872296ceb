"""Connected parts of a mask."""

import numpy as np
from scipy import ndimage

from greyzone.imaging.geometry import Array


def largest_part(mask: Array) -> Array:
    parts, count = ndimage.label(mask)
    return parts == np.bincount(parts[mask]).argmax() if count else mask
