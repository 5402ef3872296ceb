"""The MNI152 brain (2009a, symmetric), and where the hippocampi lie in it."""

from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from greyzone.imaging.geometry import Array
from greyzone.imaging.reading import load_volume
from greyzone.imaging.volume import Volume
from greyzone.tasks.brain import LEFT, RIGHT

TEMPLATE_FILE = "nilearn/datasets/data/mni_icbm152_t1_tal_nlin_sym_09a_converted.nii.gz"
USUAL_SCALE = 0.9
"""The template is larger than most brains."""
HIPPOCAMPUS_LPS_MM = {LEFT: np.array([26.0, 22.0, -13.0]), RIGHT: np.array([-26.0, 22.0, -13.0])}


def template_path() -> Path:
    # Importing nilearn would load pandas and scikit-learn, only to find one file.
    return Path(str(distribution("nilearn").locate_file(TEMPLATE_FILE)))


@cache
def template() -> Volume:
    return load_volume(template_path()).upright()


def tipped_steps(degrees: float) -> Array:
    """1 mm steps up, back and left in the template, with the forward axis tipped down."""
    return Rotation.from_euler("x", degrees, degrees=True).apply(np.eye(3)[::-1].copy())
