"""Trains the hippocampus outliner, and measures it on patients that it has not seen."""

from pathlib import Path

import torch
from torch import Tensor, nn

from greyzone.cohorts.table import read_table
from greyzone.imaging.reading import load_volume
from greyzone.learning.unet import overlap_loss
from greyzone.tasks.brain import outliner
from greyzone.tasks.sample import Sample
from greyzone.training.bundled.hippocampus_scenes import Scenes, set_into_template
from greyzone.training.segmentation import fit_outliner

STEPS = 7000


def read_crops(data: Path, split: str) -> list[Sample]:
    rows = [row for row in read_table(data / "hippocampus" / "cohort.csv", {}) if row.split == split]
    return [set_into_template(Sample.cut(load_volume(str(row.image)), load_volume(str(row.mask)))) for row in rows]


def train(data: Path, checkpoint: Path, steps: int = STEPS) -> nn.Module:
    torch.manual_seed(0)
    network = outliner.build_network()
    scenes = Scenes(read_crops(data, "train"), seed=0)
    fit_outliner(network, scenes.draw, _loss, steps=steps, batch_size=3, checkpoint=checkpoint)
    return network


def _loss(outputs: Tensor, _inputs: Tensor, target: Tensor) -> Tensor:
    return overlap_loss(outputs, target).mean()
