"""Labelled cases for an experiment, and their splits by patient."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from greyzone.cohorts.folds import FOLDS, patient_folds
from greyzone.cohorts.table import Row
from greyzone.domain.calls import Call
from greyzone.domain.errors import NoCall, Refusal
from greyzone.experiments.design import Settings
from greyzone.imaging.geometry import Array
from greyzone.learning.scoring import Inputs
from greyzone.tasks.protocol import Task
from greyzone.tasks.registry import TASKS
from greyzone.tasks.sample import Sample
from greyzone.training.bundled import lidc
from greyzone.training.fitting import Cases, stacked

FEWEST_PATIENTS = 15
_QUICK_CASES, _SMOKE_CASES = 150, 30


@dataclass(frozen=True)
class Cohort:
    name: str
    title: str
    task: Task
    rows: Sequence[Row]
    samples: Sequence[Sample]

    @classmethod
    def of_lidc(cls, data: Path, settings: Settings) -> "Cohort":
        nodules = lidc.read_nodules(data, at_most=case_limit(settings))
        return cls("lidc", "LIDC-IDRI nodules", TASKS["lung"], [n.row for n in nodules], [n.sample for n in nodules])

    def callable_by(self, architecture: str) -> tuple["Cohort", Cases]:
        """Without the cases that such a network cannot read."""
        kept = []
        for row, sample in zip(self.rows, self.samples, strict=True):
            with suppress(NoCall):
                kept.append((row, sample, self.task.call_inputs(sample, architecture)))
        cohort = replace(self, rows=[row for row, _, _ in kept], samples=[sample for _, sample, _ in kept])
        cohort.check()
        return cohort, labelled(stacked([inputs for _, _, inputs in kept]), cohort.labels)

    def check(self) -> None:
        if (count := len(set(self.patients))) < FEWEST_PATIENTS:
            raise Refusal(f"An experiment needs {FEWEST_PATIENTS} patients with usable labelled cases, not {count}.")
        if missing := [call.word for call in (Call.NEGATIVE, Call.POSITIVE) if call not in self.labels]:
            raise Refusal(f"An experiment needs {missing[0]} cases, and the cohort has no usable one.")

    @property
    def has_images(self) -> bool:
        return all(sample.has_image for sample in self.samples)

    @property
    def labels(self) -> Array:
        return np.array([row.label for row in self.rows], int)

    @property
    def patients(self) -> Array:
        return np.array([row.patient for row in self.rows])

    @property
    def folds(self) -> Array:
        """Those of a `fold` column that keeps each patient together, or else new ones."""
        given = [row.extra.get("fold", "") for row in self.rows]
        together = len(set(zip(self.patients, given, strict=True))) == len(set(self.patients))
        if together and len(set(given)) == FOLDS and all(given):
            return np.unique(given, return_inverse=True)[1]
        return patient_folds(self.patients, self.labels)


def case_limit(settings: Settings) -> int | None:
    return (_SMOKE_CASES if settings.paper_backbone else _QUICK_CASES) if settings.quick else None


def labelled(inputs: Inputs, labels: Array) -> Cases:
    return Cases(inputs, torch.tensor(labels), torch.ones(len(labels)))


@dataclass(frozen=True)
class Split:
    """Indices of cases. No patient is in two parts."""

    name: str
    training: Array
    validation: Array
    test: Array


def rotating_splits(folds: Array, settings: Settings) -> Iterator[Split]:
    """Each fold is tested once, while the next one validates."""
    for fold in range(settings.scaled(FOLDS)):
        test, validation = folds == fold, folds == (fold + 1) % FOLDS
        yield Split(f"fold {fold}", *map(np.flatnonzero, (~test & ~validation, validation, test)))


def site_splits(sites: Array, patients: Array, labels: Array) -> Iterator[Split]:
    """Each site is tested once. A fifth of the other sites' patients validate."""
    folds = patient_folds(patients, labels)
    for site in np.unique(sites).tolist():
        others = ~np.isin(patients, patients[sites == site])
        split = Split(site, *map(np.flatnonzero, (others & (folds > 0), others & (folds == 0), sites == site)))
        if min(len(split.training), len(split.validation)) < 2:
            raise Refusal(f'Too few patients are left to train on when the site "{site}" is held out.')
        yield split


def fingerprint(cases: Cases, *arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in (*(values.numpy() for values in (*cases.inputs.values(), cases.labels)), *arrays):
        digest.update(np.ascontiguousarray(array).tobytes())
    return digest.hexdigest()
