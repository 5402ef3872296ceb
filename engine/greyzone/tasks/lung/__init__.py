"""Lung nodules on CT."""

from greyzone.domain.calls import Call

LABEL_WORDS = {"benign": Call.NEGATIVE, "malignant": Call.POSITIVE}
THIN_SLICE_MM = 1.5
