"""The networks of the experiments, where they are not the task's own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from greyzone.domain.errors import Refusal
from greyzone.experiments.cohort import Cohort, labelled
from greyzone.experiments.design import Settings
from greyzone.imaging.geometry import Array, Geometry
from greyzone.imaging.resampling import resample
from greyzone.learning.backbones import DenseNet3d, FiveStageCnn
from greyzone.learning.scoring import Committee, Inputs, ScoreNetwork, Standardise
from greyzone.tasks.sample import Sample
from greyzone.training.fitting import Cases, Recipe

_CONTEXT_MM, _LEAST_FIELD_MM = 5.0, 48.0
_SMOKE_SIDE = 32
_FEW_CASES = 400


@dataclass(frozen=True)
class Bench:
    """Cases, with the one network and training budget that every method gets."""

    cases: Cases
    patients: Array
    build: Callable[[], ScoreNetwork]
    recipe: Recipe
    network: str
    """In words."""
    sizes: Mapping[str, Tensor] = field(default_factory=dict)
    """By name, the sizes that make trivial baselines."""


def bench_for(cohort: Cohort, settings: Settings, paper: "PaperBackbone") -> tuple[Cohort, Bench]:
    if settings.paper_backbone:
        cohort.check()
        side = settings.scaled(paper.side, _SMOKE_SIDE)
        cases = labelled({"cube": cubes(cohort, side)[:, None]}, cohort.labels)
        recipe = Recipe(settings.scaled(100), settings.scaled(paper.batch_size, 8), learning_rate=1e-3, weight_decay=0)
        return cohort, Bench(cases, cohort.patients, paper.network, recipe, paper.name, _outline_sizes(cohort))
    architecture = cohort.task.architecture_from_scratch(cohort.has_images)
    cohort, cases = cohort.callable_by(architecture)
    build, name = partial(cohort.task.call_network, architecture), f"Greyzone's {architecture} network"
    return cohort, Bench(cases, cohort.patients, build, recipe_for(cases, settings), name, _outline_sizes(cohort))


def _outline_sizes(cohort: Cohort) -> dict[str, Tensor]:
    if not cohort.has_images:
        return {}
    return {"Outlined volume": torch.tensor([sample.outline.nonzero_mm3() for sample in cohort.samples])}


def recipe_for(cases: Cases, settings: Settings) -> Recipe:
    """Few cases need more epochs to get enough steps."""
    if len(cases) < _FEW_CASES:
        return Recipe(settings.scaled(40, 2), batch_size=32, learning_rate=0.03, weight_decay=0.05)
    return Recipe(settings.scaled(12, 2), weight_decay=0.5)


@dataclass(frozen=True)
class PaperBackbone:
    name: str
    build: type[DenseNet3d] | type[FiveStageCnn]
    side: int
    batch_size: int

    def network(self) -> ScoreNetwork:
        return CubeNetwork(self.build())


def cubes(cohort: Cohort, side: int) -> Tensor:
    """(cases, side, side, side) around each outline, all at one scale."""
    if not cohort.has_images:
        raise Refusal("This network reads images, and some rows of the cohort have only volumes.")
    extents_mm = [np.ptp(sample.outline.nonzero_lps_mm(), axis=0).max() for sample in cohort.samples]
    voxel_mm = max(_LEAST_FIELD_MM, 1.2 * float(np.median(extents_mm))) / side
    in_hu = cohort.task.modality == "CT"
    return torch.from_numpy(np.stack([_cube(sample, side, voxel_mm, in_hu) for sample in cohort.samples]))


def _cube(sample: Sample, side: int, voxel_mm: float, in_hu: bool) -> Array:
    # Only what lies near the outline in its own slices is shown, since the border of a tight crop gives its size away.
    grid, voxels = sample.image.geometry, sample.image.voxels.astype(np.float32)
    near = ndimage.distance_transform_edt(sample.mask == 0, (1e4, *grid.spacing_mm[1:])) <= _CONTEXT_MM
    values = (voxels.clip(-1000, 1000) + 1000) / 1000 if in_hu else voxels / voxels[near].mean()
    steps = grid.steps_lps_mm * (voxel_mm / grid.spacing_mm)[:, None]
    return resample(values * near, grid, Geometry.centred([side] * 3, sample.centre_lps_mm, steps), outside=0)


class CubeNetwork(ScoreNetwork):
    def __init__(self, backbone: DenseNet3d | FiveStageCnn) -> None:
        super().__init__()
        self.backbone, self.head = backbone, Committee(backbone.width, 1, hidden=0, members=1, dropout=0.0)

    def augment(self, inputs: Inputs) -> Inputs:
        """The UDM paper's turns, shifts and swapped axes, drawn once for a batch."""
        order, mirrored, shifts = torch.randperm(3) + 2, torch.rand(3) > 0.5, torch.randint(-3, 4, (3,))
        turned = inputs["cube"].permute(0, 1, *order.tolist()).flip(order[mirrored].tolist())
        return {"cube": turned.roll(shifts.tolist(), (2, 3, 4))}

    def encode(self, inputs: Inputs) -> Tensor:
        return self.backbone(inputs["cube"])


class TableNetwork(ScoreNetwork):
    """One hidden layer, whose units are the features that stable learning works on."""

    def __init__(self, columns: int, hidden: int = 32) -> None:
        super().__init__()
        self.standardise, self.hidden = Standardise(columns), nn.Linear(columns, hidden)
        self.head = Committee(hidden, 1, hidden=0, members=1, dropout=0.1)

    def prepare(self, inputs: Inputs) -> None:
        self.standardise.fit(inputs["figures"])

    def encode(self, inputs: Inputs) -> Tensor:
        return functional.gelu(self.hidden(self.standardise(inputs["figures"])))


def shifted(pictures: Tensor, pixels: int) -> Tensor:
    """Moves each of (cases, channels, rows, columns) by its own whole number of pixels."""
    count, _, height, width = pictures.shape
    down, across = torch.randint(-pixels, pixels + 1, (2, count, 1, 1, 1), device=pictures.device)
    rows = (torch.arange(height, device=pictures.device)[:, None] + down).clamp(0, height - 1)
    columns = (torch.arange(width, device=pictures.device) + across).clamp(0, width - 1)
    return pictures.gather(2, rows.expand_as(pictures)).gather(3, columns.expand_as(pictures))
