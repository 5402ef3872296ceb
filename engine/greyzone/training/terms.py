"""What Retrain learns from besides labels: unlabelled cases, and visits of one lesion."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus

from greyzone.learning import udm
from greyzone.learning.distillation import MetaRegulariser, View, Weights, guidance
from greyzone.learning.pan import Pan
from greyzone.learning.scoring import Committee, Inputs, ScoreNetwork
from greyzone.training.fitting import Cases

_BATCH = 64
_PAN_STEPS, _PAN_NOISE = 150, 0.5


def rows(inputs: Inputs, chosen: Tensor) -> Inputs:
    return {name: values[chosen] for name, values in inputs.items()}


def _drawn(count: int, device: torch.device) -> Tensor:
    return torch.randint(count, (_BATCH,), device=device)


def pan_logits(positives: Tensor, unlabelled: Tensor) -> Tensor:
    """How much each unlabelled case is like the positives, from their encoded features."""
    width, device = positives.shape[1], positives.device
    discriminator, classifier = (
        nn.Sequential(nn.Linear(width, 32), nn.ReLU(), nn.Linear(32, 1)).to(device) for _ in range(2)
    )

    def noisy(features: Tensor) -> Tensor:
        # Without augmentation, the discriminator learns the few positives by heart.
        drawn = features[_drawn(len(features), device)]
        return drawn + _PAN_NOISE * torch.randn_like(drawn)

    Pan().fit(
        discriminator, classifier, lambda: (noisy(positives), noisy(unlabelled)), steps=_PAN_STEPS, learning_rate=3e-3
    )
    return classifier(unlabelled).detach()[:, 0]


@dataclass(frozen=True)
class UnlabelledTerm:
    """PAN's verdicts as one-sided labels: "at least unsure", or "at most unsure"."""

    inputs: Inputs
    like_positives: Tensor
    weight: float

    def __call__(self, network: ScoreNetwork, batch: Cases, thresholds: Tensor) -> Tensor:
        chosen = _drawn(len(self.like_positives), thresholds.device)
        scores = network(network.augment(rows(self.inputs, chosen)))[..., 0]
        wrong_way = torch.where(self.like_positives[chosen], thresholds[0] - scores, scores - thresholds[1])
        return self.weight * softplus(wrong_way).mean()


def view_of(head: Committee, features: Tensor, weights: Weights | None = None) -> View:
    """The committee's members play the part of an activation's channels."""
    *hidden, outputs = functional_call(head, dict(weights or {}), (features,), {"every_layer": True})
    return View(outputs[..., :1].mean(0), [layer.transpose(0, 1) for layer in hidden] or [features[:, None]])


class FollowUpTerm:
    """A lesion's earlier visits guide its later ones. Labelled cases that lack one get the meta-learned regulariser.

    Greyzone ships one network, so the teacher of the baseline visit is the frozen model that training starts from,
    and the guide at a first follow-up is the student itself.
    """

    def __init__(
        self, inputs: Inputs, teacher: View, chains: Tensor, head: Committee, unpaired_share: float, weight: float
    ) -> None:
        """Each row of `chains` indexes `inputs` and `teacher`: a visit, the one before it, and the baseline."""
        self._inputs, self._teacher, self._unpaired_share, self._weight = inputs, teacher, unpaired_share, weight
        seconds = chains[:, 1] != chains[:, 2]
        self._chains = {second: chains[seconds == second] for second in (False, True) if (seconds == second).any()}
        self._regulariser = MetaRegulariser(_weights_of(head))

    def __call__(self, network: ScoreNetwork, batch: Cases, thresholds: Tensor) -> Tensor:
        head, guides = network.head, []
        for second, chains in self._chains.items():
            later, previous, baseline = chains[_drawn(len(chains), chains.device)].T
            taught = self._teacher[baseline]
            with torch.no_grad():
                nearer = view_of(head, network.encode(rows(self._inputs, previous))) if second else None
            guides.append(
                (
                    network.encode(network.augment(rows(self._inputs, later))),
                    nearer or taught,
                    taught if nearer else None,
                )
            )

        def guided(weights: Weights | None) -> Tensor:
            losses = [guidance(view_of(head, features, weights), near, far) for features, near, far in guides]
            return torch.stack(losses).mean()

        with torch.no_grad():
            labelled = network.encode(batch.inputs)

        def unguided(weights: Weights) -> Tensor:
            return udm.nll(view_of(head, labelled, weights).logits[:, 0], batch.labels, thresholds.detach()).mean()

        self._regulariser.learn(_weights_of(head), unguided, guided)
        return self._weight * (guided(None) + self._unpaired_share * self._regulariser.penalty(_weights_of(head)))


def _weights_of(head: Committee) -> Weights:
    return {name: weight for name, weight in head.named_parameters() if name.startswith("weights")}
