"""Trains the nodule outliner, and measures it on patients that it has not seen."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from greyzone.learning.unet import overlap_loss
from greyzone.tasks.lung import outliner
from greyzone.training.bundled.lidc import Chest, Nodule
from greyzone.training.bundled.lung_scenes import Scenes
from greyzone.training.segmentation import fit_outliner

STEPS = 8000
_PRESENCE_WEIGHT = 0.25


def train(nodules: list[Nodule], chests: list[Chest], checkpoint: Path, steps: int = STEPS) -> nn.Module:
    torch.manual_seed(0)
    scenes = Scenes([nodule for nodule in nodules if nodule.row.split == "train"], chests, seed=0)
    network = outliner.build_network()
    fit_outliner(network, scenes.draw, _loss, steps=steps, batch_size=10, checkpoint=checkpoint)
    return network


def _loss(outputs: Tensor, inputs: Tensor, target: Tensor, on_nodule: Tensor) -> Tensor:
    # The outline is learned on nodules only, so that there is still one to give when the reader insists.
    outline = (overlap_loss(outputs[:, 0], target) * on_nodule).sum() / on_nodule.sum().clamp(min=1)
    presence = functional.binary_cross_entropy_with_logits(outliner.nodule_logit(inputs, outputs), on_nodule)
    return outline + _PRESENCE_WEIGHT * presence
