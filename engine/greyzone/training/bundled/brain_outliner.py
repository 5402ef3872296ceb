"""Trains the hippocampus outliner, and measures it on patients that it has not seen."""

from pathlib import Path

import numpy as np
import torch
from scipy import ndimage
from scipy.spatial.transform import Rotation
from torch import Tensor, nn

from greyzone.cohorts.table import read_table
from greyzone.imaging.geometry import Array, Geometry, transform
from greyzone.imaging.masks import dice, mask_on
from greyzone.imaging.reading import load_volume
from greyzone.imaging.volume import Volume
from greyzone.learning.unet import overlap_loss
from greyzone.models.cards import WEIGHTS_FILE
from greyzone.models.weights import load_weights, save_weights
from greyzone.tasks.brain import SIDES, outliner
from greyzone.tasks.brain.hippocampi import outline_head
from greyzone.tasks.sample import Sample
from greyzone.training.bundled.hippocampus_scenes import Scenes, set_into_template
from greyzone.training.bundled.publishing import table, write_model_card
from greyzone.training.segmentation import fit_outliner

STEPS = 16_000
_ABOUT = """
Two 3D U-Nets on a 1 mm window of 40 × 56 × 32 voxels around one hippocampus, averaged over three slightly turned
views each. The likelihood above which a voxel is outlined was chosen on the `val` patients.
The window is placed by registering the MNI152 template to the head, and the right side is mirrored.
"""
_DATA = """
The `train` patients of the Medical Segmentation Decathlon's Task 4 (Vanderbilt University Medical Center; Antonelli
et al., Nature Communications 13:4128, 2022), CC BY-SA 4.0, whose manual outlines are the work of its authors. Each
crop is set into the MNI152 2009a template (McConnell Brain Imaging Centre), and some are given wider dark fluid.
The whole heads below are from AOMIC-PIOP2 (CC0), the 1000 Functional Connectomes Project and IXI (CC BY-SA 3.0).
"""
_LIMITS = """
- **Outlining is untested on real dementia scans.** The crops are of younger adults, and the whole heads are healthy.
- Its outlines are smaller than FreeSurfer's, which draws the border more generously. See the norms' card.
- Blur makes volumes slightly smaller: by about 1% after linear resampling, or at 2 mm.
- It was not tested on enhanced scans, or after surgery, stroke or tumour.
"""


def read_crops(data: Path, split: str) -> list[Sample]:
    rows = [row for row in read_table(data / "hippocampus" / "cohort.csv", {}) if row.split == split]
    return [set_into_template(Sample.cut(load_volume(str(row.image)), load_volume(str(row.mask)))) for row in rows]


def train(data: Path, folder: Path) -> None:
    crops, team = read_crops(data, "train"), outliner.Team()
    for seed in range(outliner.MEMBERS):
        torch.manual_seed(seed)
        team.append(outliner.build_member())
        scenes, checkpoint = Scenes(crops, seed), folder / f"{seed}.checkpoint"
        fit_outliner(team[-1], scenes.draw, _loss, steps=STEPS, batch_size=3, checkpoint=checkpoint)
    save_weights(team, folder / WEIGHTS_FILE)


def _loss(outputs: Tensor, _inputs: Tensor, target: Tensor) -> Tensor:
    return overlap_loss(outputs, target).mean()


def crop_dice(crop: Sample, network: nn.Module) -> float:
    grid = crop.image.geometry
    window = Geometry.centred(outliner.WINDOW_SHAPE, grid.centre_lps_mm, grid.steps_lps_mm)
    return dice(outliner.outline_hippocampus(crop.image, window, grid, network), crop.mask)


def moved(head: Volume, linear: Array) -> Volume:
    """The head turned or scaled about its middle, and scanned again on the same grid."""
    motion = np.eye(4)
    motion[:3, :3] = linear
    motion[:3, 3] = head.geometry.centre_lps_mm - transform(motion, head.geometry.centre_lps_mm)
    to_source = head.geometry.inverse @ np.linalg.inv(motion) @ head.geometry.affine
    # Cubic, since linear interpolation would blur the head as well as move it.
    return Volume(ndimage.affine_transform(head.voxels, to_source, output=np.float32).clip(0), head.geometry)


def publish(data: Path, folder: Path) -> None:
    network = load_weights(outliner.build_network(), folder / WEIGHTS_FILE)
    scores = [crop_dice(crop, network) for crop in read_crops(data, "test")]
    head = load_volume(data / "brain-heads" / "aomic-0001.nii.gz").upright()
    sample = outline_head(head, network)
    ours = mask_on(sample.outline, head.geometry)
    theirs = mask_on(load_volume(data / "brain-heads" / "aomic-0001-hippocampi.nii.gz"), head.geometry)
    agreement = [(f"{len(scores)} crops of `test` patients, against manual masks", f"{np.mean(scores):.4f}")]
    agreement += [
        (f"aomic-0001, {side}, against FreeSurfer", f"{dice(ours == k, theirs == k):.3f}") for k, side in SIDES.items()
    ]
    motions = {f"Turned 10° about {axis}": Rotation.from_euler(axis, 10, degrees=True).as_matrix() for axis in "xyz"}
    changes = []
    for name, linear in (motions | {"Shrunk by 5% in volume": np.eye(3) * 0.95 ** (1 / 3)}).items():
        again = outline_head(moved(head, linear), network)
        changes.append((name, *(f"{np.sum(again.mask == k) / np.sum(sample.mask == k) - 1:+.1%}" for k in SIDES)))
    sections = {
        "What it is": _ABOUT,
        "Data, credit and terms": _DATA,
        "Dice": table(("Compared", "Dice"), agreement),
        "Change of volume": "aomic-0001, moved and resampled by cubic splines.\n\n"
        + table(("Motion", "Left", "Right"), changes),
        "Limits": _LIMITS,
    }
    write_model_card(folder, "Hippocampus outline", sections)
