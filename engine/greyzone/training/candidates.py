"""The models that Retrain fits to one set of training cases."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from greyzone.domain.calls import Call, Cutoffs
from greyzone.imaging.geometry import Array
from greyzone.learning import stable
from greyzone.learning.cutoffs import adapt_cutoffs, fit_cutoffs, fit_thresholds
from greyzone.learning.inference import encoded, scores_of
from greyzone.learning.scoring import HeadOnly, Inputs, ScoreNetwork
from greyzone.models.device import best_device
from greyzone.training.cases import Case
from greyzone.training.fitting import Cases, Recipe, Term, fit_udm
from greyzone.training.gate import representative_weights
from greyzone.training.plan import Plan
from greyzone.training.terms import FollowUpTerm, UnlabelledTerm, pan_logits, rows, view_of

FINE_TUNING = Recipe(epochs=25, learning_rate=2e-3, weight_decay=0.0, stable_evenness=1.0)
FROM_SCRATCH = Recipe(epochs=30, batch_size=32, weight_decay=0.2, stable_evenness=1.0)
_STABLE_BATCH, _SMALLEST_BATCH = 128, 8
_CALIBRATION_EVERY = 5


@dataclass(frozen=True)
class Fitted:
    network: ScoreNetwork
    cutoffs: Cutoffs


@dataclass(frozen=True, slots=True)
class TermWeights:
    unlabelled: float = 0.1
    follow_up: float = 1.0
    sites: float = 1.0


@dataclass(frozen=True)
class Material:
    """Cases with their network inputs, row for row."""

    cases: list[Case]
    inputs: Inputs

    def where(self, wanted: Callable[[Case], bool]) -> "Material":
        chosen = torch.tensor([wanted(case) for case in self.cases], dtype=torch.bool)
        return Material([case for case in self.cases if wanted(case)], rows(self.inputs, chosen))

    def in_fold(self, fold: int) -> "Material":
        return self.where(lambda case: case.fold == fold)

    def training_without(self, fold: int | None) -> "Material":
        """A fold's patients reach no part of its training, not even as unlabelled cases."""
        return self.where(lambda case: case.trains and case.fold != fold)

    @property
    def labelled(self) -> Array:
        return np.array([case.label is not None for case in self.cases], bool)

    @property
    def labels(self) -> Array:
        """Of the labelled cases."""
        return np.array([case.label for case in self.cases if case.label is not None], int)


def refit_thresholds(base: Fitted, material: Material) -> Fitted:
    """The base network as it is. This alone gives most of the gain from a reader who is stricter or more lenient."""
    scores = scores_of(base.network, material.inputs)
    own = scores[material.labelled]
    thresholds = fit_thresholds(own, material.labels, representative_weights(own, scores))
    return Fitted(base.network, adapt_cutoffs(base.cutoffs, thresholds, scores))


def fine_tune(base: Fitted, material: Material, on_epoch: Callable[[float], None], term_weights: TermWeights) -> Fitted:
    """Distilled from the base model."""
    torch.manual_seed(0)
    plan, network = Plan.of(material.cases), copy.deepcopy(base.network).to(best_device())
    features, scores = encoded(network, material.inputs), scores_of(network, material.inputs)
    weights = representative_weights(scores[material.labelled], scores)
    cases = _labelled(material, weights)
    cases = replace(cases, anchors=torch.tensor(scores[material.labelled], dtype=torch.float32))
    # Positives alone would drag both thresholds down without end.
    recipe = replace(FINE_TUNING, learn_thresholds=plan.has_every_class)
    if plan.uses_sites and not isinstance(network, HeadOnly):
        recipe = replace(recipe, stable_share=term_weights.sites)
    elif plan.uses_sites:
        decorrelating = _stable_weights(cases.inputs["features"])
        cases = replace(cases, weights=cases.weights * (1 + term_weights.sites * (decorrelating - 1)))
    start = refit_thresholds(base, material).cutoffs if plan.has_every_class else base.cutoffs
    terms = _terms(network, material, features, term_weights)
    thresholds = fit_udm(network, cases, recipe, terms=terms, thresholds=start.thresholds, on_epoch=on_epoch)
    return Fitted(network, adapt_cutoffs(base.cutoffs, thresholds, scores_of(network, material.inputs)))


def train_from_scratch(
    make: Callable[[], ScoreNetwork], material: Material, on_epoch: Callable[[float], None], term_weights: TermWeights
) -> Fitted:
    """One patient in five is kept back for the cut-offs, since a network is overconfident on its training cases."""
    torch.manual_seed(0)
    kept_back = set(
        sorted({case.patient_id for case in material.cases if case.label is not None})[::_CALIBRATION_EVERY]
    )
    calibration = material.where(lambda case: case.patient_id in kept_back and case.label is not None)
    material = material.where(lambda case: case.patient_id not in kept_back)
    network, plan = make(), Plan.of(material.cases)
    cases = _labelled(material, np.ones(len(material.labels)))
    # Few cases need small batches to get enough steps.
    batch_size = min(FROM_SCRATCH.batch_size, max(_SMALLEST_BATCH, len(cases) // 16))
    half = replace(FROM_SCRATCH, epochs=FROM_SCRATCH.epochs // 2, batch_size=batch_size)
    thresholds = fit_udm(network, cases, half, on_epoch=on_epoch)
    # The half-trained network gives the features and the teacher that the other terms need.
    terms = _terms(network, material, encoded(network, material.inputs), term_weights)
    second_half = replace(half, stable_share=term_weights.sites if plan.uses_sites else None)
    fit_udm(network, cases, second_half, terms=terms, thresholds=thresholds, on_epoch=on_epoch)
    if len(set(calibration.labels.tolist())) < len(Call):
        calibration = material.where(lambda case: case.label is not None)
    return Fitted(network, fit_cutoffs(scores_of(network, calibration.inputs), calibration.labels))


def likeness_to_positives(material: Material, features: Tensor) -> Tensor:
    """PAN's logit for each unlabelled case."""
    positive = torch.tensor([case.label is Call.POSITIVE for case in material.cases])
    return pan_logits(features[positive], features[torch.from_numpy(~material.labelled)])


def _labelled(material: Material, weights: Array) -> Cases:
    chosen = torch.from_numpy(material.labelled)
    return Cases(
        rows(material.inputs, chosen), torch.from_numpy(material.labels), torch.tensor(weights, dtype=torch.float32)
    )


def _stable_weights(features: Tensor) -> Tensor:
    """Frozen features never change, so each case's weight is found once."""
    weights = torch.empty(len(features))
    for chosen in torch.randperm(len(features)).tensor_split(max(1, len(features) // _STABLE_BATCH)):
        expanded = stable.fourier_features(features[chosen])
        weights[chosen] = stable.decorrelating_weights(expanded, evenness=FINE_TUNING.stable_evenness).cpu()
    return weights


def _terms(teacher: ScoreNetwork, material: Material, features: Tensor, weights: TermWeights) -> list[Term]:
    plan, device = Plan.of(material.cases), features.device
    inputs = {name: values.to(device) for name, values in material.inputs.items()}
    terms: list[Term] = []
    if plan.uses_unlabelled:
        unlabelled = rows(inputs, torch.from_numpy(~material.labelled))
        terms.append(UnlabelledTerm(unlabelled, likeness_to_positives(material, features) > 0, weights.unlabelled))
    place = {case.finding_id: index for index, case in enumerate(material.cases)}
    visits = (
        (place[case.finding_id], [place[other] for other in case.earlier if other in place]) for case in material.cases
    )
    chains = [(own, earlier[-1], earlier[0]) for own, earlier in visits if earlier]
    if plan.uses_follow_up and chains:
        with torch.no_grad():
            taught = view_of(teacher.head, features)
        unpaired = float(np.mean([not case.earlier for case in material.cases if case.label is not None]))
        terms.append(
            FollowUpTerm(inputs, taught, torch.tensor(chains, device=device), teacher.head, unpaired, weights.follow_up)
        )
    return terms
