"""Hippocampal atrophy on T1 MRI."""

from greyzone.domain.calls import Call

LABEL_WORDS = {"NC": Call.NEGATIVE, "MCI": Call.UNSURE, "AD": Call.POSITIVE}
LEFT, RIGHT = 1, 2
"""Mask labels."""
SIDES = {LEFT: "left", RIGHT: "right"}
