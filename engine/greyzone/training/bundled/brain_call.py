"""Trains the bundled brain call on OASIS-1 volumes, and measures it five-fold by patient."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from greyzone.cohorts.folds import patient_folds
from greyzone.learning.cutoffs import fit_cutoffs
from greyzone.learning.scoring import ScoreNetwork
from greyzone.models.cards import WEIGHTS_FILE, CallCard, write_card
from greyzone.models.weights import save_weights
from greyzone.tasks.brain.call_networks import VolumeNetwork
from greyzone.tasks.brain.measures import CALL_AGES_YEARS, volume_inputs
from greyzone.training.bundled import oasis
from greyzone.training.bundled.publishing import strategy_table, table, write_model_card
from greyzone.training.evaluation import cross_validated, held_out_cutoffs
from greyzone.training.fitting import Cases, Recipe, fit_udm, out_of_fold_scores, stacked

RECIPE = Recipe(epochs=300, batch_size=1000, learning_rate=0.1, weight_decay=0.05)
MISS_RATE = 0.08
_ABOUT = """
A linear Unsure Data Model on hippocampal volume as a share of intracranial volume, age and sex, with volumes on the
FreeSurfer scale. Negative is a clinical dementia rating of 0, unsure 0.5, and positive 1 or more.
"""
_METHOD = """
Five-fold by patient, with the classes spread evenly. Each fold is called with cut-offs that were fitted on the other
folds' out-of-fold scores. The shipped weights are trained on all folds. These inputs were chosen among nine sets that
were compared on the same people, so the figures may be slightly optimistic.
"""
_LIMITS = """
- A call describes a pattern of volume. It is not a diagnosis: MCI and Alzheimer disease are clinical diagnoses.
- It was measured on FreeSurfer's volumes. **Greyzone's own outlining is untested on real dementia scans**, and its
  calibration adds error, so expect it to do worse from images. The card says when ±10% of volume would change the call.
- The width of the temporal horn would rank these people better, but Greyzone does not measure it.
- A rating of 0.5 stands in for MCI. There are only 25 positive cases, so the figures for them are rough.
- It gives no call outside the ages that it was fitted on, or without age and sex.
"""


def cases_of(data: Path) -> Cases:
    people = [p for p in oasis.read_oasis(data) if p.label is not None and p.person.age_years >= CALL_AGES_YEARS[0]]
    inputs = stacked([{"figures": volume_inputs(person.sample)} for person in people])
    return Cases(inputs, torch.tensor([person.label for person in people]), torch.ones(len(people)))


def _fit(cases: Cases) -> ScoreNetwork:
    torch.manual_seed(0)
    network = VolumeNetwork()
    fit_udm(network, cases, RECIPE)
    return network


def train(data: Path, folder: Path) -> None:
    save_weights(_fit(cases_of(data)), folder / WEIGHTS_FILE)


def publish(data: Path, folder: Path) -> None:
    cases = cases_of(data)
    labels = cases.labels.numpy()
    folds = patient_folds(np.arange(len(cases)), labels)
    age_and_sex = replace(cases, inputs={"figures": cases.inputs["figures"] * torch.tensor([0, 1, 1])})
    scores = {
        "This model": out_of_fold_scores(_fit, cases, folds),
        "Age and sex alone": out_of_fold_scores(_fit, age_and_sex, folds),
    }
    measured = {
        name: cross_validated(values, labels, held_out_cutoffs(values, labels, folds, miss_rate=MISS_RATE))
        for name, values in scores.items()
    }
    cutoffs = fit_cutoffs(scores["This model"], labels, miss_rate=MISS_RATE)
    people = f"{len(cases)} people of OASIS-1, by FreeSurfer volumes"
    card = write_card(CallCard("brain", "volumes", cutoffs, measured["This model"], people), folder)
    ranking = table(
        ("Model", "AUC, NC against the rest", "AUC, AD against the rest", "F1 at the plain thresholds"),
        [
            (
                name,
                f"{of['auc_negative_against_rest']:.3f}",
                f"{of['auc_positive_against_rest']:.3f}",
                f"{100 * of['f1_at_thresholds']:.1f}",
            )
            for name, of in measured.items()
        ],
    )
    sections = {
        "What it is": _ABOUT,
        "Data, credit and terms": f"{len(cases)} people aged {CALL_AGES_YEARS[0]} to "
        f"{CALL_AGES_YEARS[1]}. {oasis.CREDIT}",
        "Measured": f"{_METHOD}\n{ranking}\n\n{strategy_table(measured)}",
        "Limits": _LIMITS,
    }
    write_model_card(folder, f"Brain call, version {card.version}", sections)
