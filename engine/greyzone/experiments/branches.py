"""The networks of the distillation paper, one for each visit, and the loss that ties them together."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from greyzone.experiments.networks import shifted
from greyzone.learning.backbones import ResNet
from greyzone.learning.distillation import MetaRegulariser, View, Weights, guidance
from greyzone.training.fitting import Cases

_SHIFT_PIXELS = 3


class Branch(nn.Module):
    def __init__(self, classes: int, paper_backbone: bool) -> None:
        super().__init__()
        self.backbone = ResNet() if paper_backbone else ResNet((8, 16, 24, 32), blocks=1, stem_stride=2)
        self.classify = nn.Linear(self.backbone.width, classes)

    def forward(self, patches: Tensor) -> View:
        activations = self.backbone(patches[:, None])
        return View(self.classify(activations[-1].mean((2, 3))), activations)

    @property
    def weights(self) -> Weights:
        return {name: weight for name, weight in self.named_parameters() if weight.ndim > 1}

    def regulariser(self, norm: Literal["l1", "l2"]) -> MetaRegulariser:
        return MetaRegulariser(self.weights, norm)


class Distillation(nn.Module):
    """A batch's `patches` hold the student's visit, then each earlier one, latest first.

    Rows that are not `paired` have only the student's. They get `frozen`, the learned regulariser, for guidance.
    """

    def __init__(
        self,
        student: Branch,
        guides: Sequence[Branch] = (),
        *,
        learning: Sequence[MetaRegulariser] = (),
        frozen: MetaRegulariser | None = None,
    ) -> None:
        super().__init__()
        # A tuple keeps the guides out of this module, so that they stay untrained and in evaluation mode.
        self.student, self._guides, self._learning, self._frozen = student, tuple(guides), learning, frozen

    def forward(self, batch: Cases) -> Tensor:
        # One shift and one mirror for all of a lesion's visits keep their attention maps in line.
        patches, paired = shifted(batch.inputs["patches"], _SHIFT_PIXELS), batch.inputs["paired"]
        patches = torch.where(torch.rand_like(batch.weights)[:, None, None, None] < 0.5, patches, patches.flip(-1))
        own, labels = self.student(patches[:, 0]), batch.labels + 1
        loss, share = functional.cross_entropy(own.logits, labels), float(paired.float().mean())
        if self._guides and share:
            with torch.no_grad():
                views = [guide(patches[paired, place]) for place, guide in enumerate(self._guides, start=1)]
            loss = loss + share * guidance(own[paired], views[0], views[1] if views[1:] else None)
            for regulariser in self._learning:
                self._meta_step(regulariser, patches[paired, 0], labels[paired], views)
        return loss + (1 - share) * self._frozen.penalty(self.student.weights) if self._frozen else loss

    def _meta_step(self, regulariser: MetaRegulariser, patches: Tensor, labels: Tensor, views: list[View]) -> None:
        def loss(weights: Weights, half: slice, guided: bool) -> Tensor:
            # Copies of the buffers keep these virtual passes out of the batch-norm statistics.
            buffers = {name: buffer.clone() for name, buffer in self.student.named_buffers()}
            own = functional_call(self.student, {**weights, **buffers}, (patches[half],))
            plain = functional.cross_entropy(own.logits, labels[half])
            return plain + guidance(own, views[0][half], views[1][half] if views[1:] else None) if guided else plain

        regulariser.learn(
            self.student.weights,
            lambda weights: loss(weights, slice(0, None, 2), guided=False),
            lambda weights: loss(weights, slice(1, None, 2), guided=True),
        )
