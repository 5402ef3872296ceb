"""Lesions over up to three visits, as patches for the distillation experiment."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from greyzone.cohorts.cells import read_rows
from greyzone.domain.errors import Refusal
from greyzone.experiments.cohort import Cohort
from greyzone.experiments.networks import cubes
from greyzone.imaging.geometry import Array
from greyzone.imaging.reading import load_volume
from greyzone.tasks.brain import LABEL_WORDS

SIDE = 64
VISITS = 3
_OASIS_MIDDLE = np.s_[0, 35:163, 40:168]


@dataclass(frozen=True)
class Scans:
    patches: Tensor
    """(scans, 64, 64)."""
    labels: Array
    """Classes, numbered up from −1."""
    classes: int
    patients: Array
    visits: Array
    """(lesions, 3): the scan of each visit, or −1 where it is missing."""


def by_visit(lesions: Sequence[object], visits: Sequence[int]) -> Array:
    found: dict[object, list[int]] = defaultdict(lambda: [-1] * VISITS)
    for scan, (lesion, visit) in enumerate(zip(lesions, visits, strict=True)):
        if visit < VISITS:
            found[lesion][visit] = scan
    return np.array(list(found.values()))


def of_oasis2(data: Path) -> Scans:
    rows = list(read_rows(data / "oasis" / "oasis2-visits.csv", required=("id", "patient", "visit")).values())
    slices = np.stack([load_volume(data / "oasis" / row["image"]).voxels[_OASIS_MIDDLE] for row in rows])
    patches = functional.avg_pool2d(torch.from_numpy(slices).float(), 2)
    patches = (patches - patches.mean((1, 2), keepdim=True)) / patches.std((1, 2), keepdim=True)
    patients = [row["patient"] for row in rows]
    visits = by_visit(patients, [int(row["visit"]) - 1 for row in rows])
    return Scans(patches, np.array([LABEL_WORDS[row["label"]] for row in rows]), 3, np.array(patients), visits)


def of_cohort(cohort: Cohort) -> Scans:
    """Rows of one patient and lesion are its visits, in order of date. A head needs no lesion."""
    cohort.check()
    keys = [(row.patient, row.lesion or (row.line if cohort.task.needs_mark else "")) for row in cohort.rows]
    dates = defaultdict(list)
    for key, row in zip(keys, cohort.rows, strict=True):
        dates[key].append(row.date)
    for key, row in zip(keys, cohort.rows, strict=True):
        if len(dates[key]) > 1 and (not row.date or dates[key].count(row.date) > 1):
            raise Refusal(f"Row {row.line} needs a date of its own, so that its lesion's visits can be put in order.")
    visits = by_visit(keys, [sorted(dates[key]).index(row.date) for key, row in zip(keys, cohort.rows, strict=True)])
    patches = cubes(cohort, SIDE).select(1 + cohort.task.default_axis, SIDE // 2).clone()
    return Scans(patches, cohort.labels, 3, cohort.patients, visits)
