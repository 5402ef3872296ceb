"""Folds that keep each patient's cases together."""

import numpy as np

from greyzone.imaging.geometry import Array

FOLDS = 5


def patient_folds(patients: Array, labels: Array) -> Array:
    """Patients are dealt out in order of their highest label, so that every fold has each class."""
    names, owners = np.unique(patients, return_inverse=True)
    highest, folds = np.full(len(names), labels.min()), np.empty(len(names), int)
    np.maximum.at(highest, owners, labels)
    folds[np.lexsort((np.random.default_rng(0).random(len(names)), highest))] = np.arange(len(names)) % FOLDS
    return folds[owners]
