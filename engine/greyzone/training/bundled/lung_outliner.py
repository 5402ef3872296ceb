"""Trains the nodule outliner, and measures it on patients that it has not seen."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from greyzone.domain.marks import Mark
from greyzone.imaging.reading import load_volume
from greyzone.learning.unet import overlap_loss
from greyzone.models.cards import WEIGHTS_FILE
from greyzone.models.weights import load_weights, save_weights
from greyzone.tasks.lung import outliner, phantom
from greyzone.tasks.lung.measures import measure
from greyzone.training.bundled import lidc, lung_trials
from greyzone.training.bundled.lung_scenes import Scenes
from greyzone.training.bundled.publishing import table, write_model_card
from greyzone.training.bundled.smooth_masses import smooth_masses
from greyzone.training.segmentation import fit_outliner

STEPS, STEPS_WITH_MASSES = 22_000, 10_000
_MASSES = 100
_PRESENCE_WEIGHT = 0.25
_CLICKS_PER_WHOLE_SCAN_NODULE = 10
_SOLID_TEXTURE = 3.75
_ABOUT = """
A 3D U-Net on a window of 16 × 40 × 40 voxels that zooms to fit the nodule. It is given the CT, the click and the
length of a drag. One output is the outline; the other says whether the click is on a nodule at all. Both are averaged
over six views, at three zooms.
"""
_DATA = """
The `train` patients of the LIDC-IDRI nodule crops, with the readers' 50% consensus masks, blended into the lung of
two whole LIDC-IDRI scans away from their marked nodules. Clicks with no nodule come from the same two scans and from
the margins of the crops. A second round adds synthetic smooth masses, and clicks on those scans' great vessels and
organs. The views, and the likelihood above which a voxel is outlined, were chosen on the `val` patients.
"""
_LIMITS = """
- The crops are blended into other people's lung. Only five nodules were tested in their own whole scan, and those
  two scans also gave the training backgrounds.
- The vessels and organs that it learned to decline are mostly from two enhanced GE scans with 2.5 mm slices. It may
  decline a mass that lies against the mediastinum or the chest wall; insist there.
- Like the readers that it learned from, it takes in some of the blurred edge, so a sphere reads slightly too large.
- The training nodules are 3 to 50 mm across, and only synthetic ones are larger.
- Ground glass is the least reliable: drag across it, and check the outline.
"""


def train(data: Path, folder: Path) -> None:
    torch.manual_seed(0)
    network, chests = outliner.build_network(), lidc.read_chests(data)
    nodules = [nodule for nodule in lidc.read_nodules(data) if nodule.row.split == "train"]
    fit = partial(fit_outliner, network, loss_of=_loss, batch_size=10, checkpoint=folder / "outline.checkpoint")
    fit(Scenes(nodules, chests, seed=0).draw, steps=STEPS)
    with_masses = Scenes(nodules, chests, seed=1, masses=smooth_masses(_MASSES, seed=0))
    fit(with_masses.draw, steps=STEPS_WITH_MASSES, learning_rate=2e-3)
    save_weights(network, folder / WEIGHTS_FILE)


def _loss(outputs: Tensor, inputs: Tensor, target: Tensor, on_nodule: Tensor) -> Tensor:
    # The outline is learned on nodules only, so that there is still one to give when the reader insists.
    outline = (overlap_loss(outputs[:, 0], target) * on_nodule).sum() / on_nodule.sum().clamp(min=1)
    presence = functional.binary_cross_entropy_with_logits(outliner.nodule_logit(inputs, outputs), on_nodule)
    return outline + _PRESENCE_WEIGHT * presence


def publish(data: Path, folder: Path) -> None:
    network = load_weights(outliner.build_network(), folder / WEIGHTS_FILE)
    nodules, chests = lidc.read_nodules(data), lidc.read_chests(data)
    tested = [nodule for nodule in nodules if nodule.row.split == "test"]
    sections = {
        "What it is": _ABOUT,
        "Data, credit and terms": _DATA + "\n" + lidc.CREDIT,
        "Dice on test patients": _on_crops(tested, chests, network),
        "Dice in whole scans": _on_whole_scans(chests, network),
        "Clicks with no nodule": _declined(data, network),
        "Synthetic spheres": _on_spheres(network),
        "Proposed type": _types(tested),
        "Volume repeatability": _repeatability(data, nodules, chests, network),
        "Limits": _LIMITS,
    }
    write_model_card(folder, "Lung outline", sections)


def _on_crops(nodules: list[lidc.Nodule], chests: list[lidc.Chest], network: nn.Module) -> str:
    clicked, dragged = (
        [t for _, t in lung_trials.crop_trials(nodules, chests, network, drag=drag)] for drag in (False, True)
    )
    results = np.array([(click.dice, drag.dice, click.found) for click, drag in zip(clicked, dragged, strict=True)])
    glass = np.array([nodule.ground_glass for nodule in nodules])
    groups = {"All": np.ones_like(glass), "Solid and part-solid": ~glass, "Ground glass (texture 2 or less)": glass}
    rows = [
        (name, chosen.sum(), *(f"{mean:.3f}" for mean in results[chosen].mean(axis=0)))
        for name, chosen in groups.items()
    ]
    method = (
        "Each crop is feathered off centre into real lung, and clicked up to 2 mm from its centre. "
        "Where the outliner declines, the click is repeated with insistence."
    )
    return f"{method}\n\n{table(('Nodules', 'Count', 'One click', 'Drag', 'Found without insisting'), rows)}"


def _on_whole_scans(chests: list[lidc.Chest], network: nn.Module) -> str:
    random = np.random.default_rng(0)
    names, results = [], []
    for chest in chests:
        for name, truth in chest.nodules.items():
            names.append(f"{name} ({measure(truth)['type']})")
            drags = [False, True] * _CLICKS_PER_WHOLE_SCAN_NODULE
            trials = [lung_trials.try_outline(chest.volume, truth, network, random, drag=drag) for drag in drags]
            results.append(np.reshape([trial.dice for trial in trials], (-1, 2)).mean(axis=0))
    rows = zip([*names, "Mean"], [*results, np.mean(results, axis=0)], strict=True)
    listed = table(
        ("Nodule", "One click", "Drag"), [(name, f"{click:.3f}", f"{drag:.3f}") for name, (click, drag) in rows]
    )
    return f"The mean of {_CLICKS_PER_WHOLE_SCAN_NODULE} clicks up to 2 mm off centre.\n\n{listed}"


def _declined(data: Path, network: nn.Module) -> str:
    volume = load_volume(data / "lung-followup" / "baseline.mha").upright()
    places = (*lidc.lung_and_vessels(volume), lidc.organs_beside_lung(volume))
    lung, vessels, organs = (lung_trials.share_declined(volume, own, network) for own in places)
    return (
        "In a patient from outside LIDC-IDRI (the elastix test data, with 1.4 mm pixels), of 100 clicks each it "
        f"declines {vessels:.0%} on vessels, {lung:.0%} on clear lung and {organs:.0%} on organs beside the lung."
    )


def _on_spheres(network: nn.Module) -> str:
    spheres = [phantom.PhantomNodule((-75.0, 10.0, z), mm) for z, mm in ((55, 5), (30, 6), (5, 8), (-25, 15))]
    volume, rows = phantom.chest(spheres), []
    for sphere in spheres:
        mask = outliner.outline_nodule(volume, Mark(sphere.centre_lps_mm, insist=True), network).mask
        measured = measure(outliner.sample_around(volume, mask))
        rows.append((sphere.diameter_mm, f"{(measured['long_axis_mm'] + measured['short_axis_mm']) / 2:.1f}"))
    return (
        "In the demo's phantom, with voxels of 1 × 1 × 1.5 "
        f"mm.\n\n{table(('True diameter, mm', 'Mean of the axes'), rows)}"
    )


def _types(nodules: list[lidc.Nodule]) -> str:
    kinds = ("ground glass", "part-solid", "solid")
    textures = np.array([float(nodule.row.extra["texture_mean"]) for nodule in nodules])
    rated = (textures > lidc.GROUND_GLASS_TEXTURE).astype(int) + (textures >= _SOLID_TEXTURE)
    proposed = np.array([measure(nodule.sample)["type"] for nodule in nodules])
    rows = [
        (kind, *(np.sum((rated == place) & (proposed == other)) for other in kinds)) for place, kind in enumerate(kinds)
    ]
    method = (
        "A rule on density, not the network. Test patients with their reference masks; rows are the readers' "
        "mean texture."
    )
    return f"{method}\n\n{table(('Rated', *(f'Proposed {kind}' for kind in kinds)), rows)}"


def _repeatability(data: Path, nodules: list[lidc.Nodule], chests: list[lidc.Chest], network: nn.Module) -> str:
    by_id = {nodule.row.id: nodule for nodule in nodules}
    paired = [by_id[name] for pair in lidc.repeat_scans(data) for name in pair]
    outlines = {
        "One click": [trial.outline for _, trial in lung_trials.crop_trials(paired, chests, network, drag=False)],
        "The readers' masks": [nodule.sample.outline for nodule in paired],
    }
    rows = []
    for name, masks in outlines.items():
        volumes = np.reshape([mask.nonzero_mm3() for mask in masks], (-1, 2))
        differences = np.abs(np.diff(volumes)[:, 0]) / volumes.mean(axis=1)
        rows.append((name, f"{np.median(differences):.0%}", f"{np.sqrt(np.mean(differences**2) / 2):.0%}"))
    method = (
        f"{len(paired) // 2} nodules that appear in two scans of one patient, "
        f"{sum(n.row.split == 'train' for n in paired) // 2} "
        "of them in training patients. The pairing is model-labelled and the interval unknown, so real "
        "growth counts as error."
    )
    return f"{method}\n\n{table(('Outline', 'Median difference', 'Coefficient of variation'), rows)}"
