"""Model cards. Reading one needs no torch."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from greyzone.domain.calls import Cutoffs, Strategy
from greyzone.domain.files import write_atomically
from greyzone_resources import MODELS

CARD_FILE = "card.json"
WEIGHTS_FILE = "weights.safetensors"


@dataclass(frozen=True, slots=True)
class CallCard:
    task: str
    architecture: str
    cutoffs: Cutoffs
    measured: Mapping[str, Any]
    """As `training.evaluation.cross_validated` gives it."""
    measured_on: str
    version: str = ""
    base: str = ""
    """The version that it was retrained from; blank for a bundled or imported model."""
    validated: bool = True
    created: str = ""

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**{**fields, "cutoffs": Cutoffs(**fields["cutoffs"])})

    def sensitivity_and_precision(self, strategy: Strategy) -> tuple[float, float]:
        """Of the positive call."""
        measured = self.measured["strategies"][strategy]
        return measured["recalls"][-1], measured["precisions"][-1]


def bundled_folder(task: str, role: str) -> Path:
    """`role` is "call" or "outline"."""
    return MODELS / f"{task}-{role}"


def read_card(folder: Path) -> CallCard:
    return CallCard.from_json((folder / CARD_FILE).read_text(encoding="utf-8"))


def write_card(card: CallCard, folder: Path) -> CallCard:
    """Names the version after the weights in `folder` and the cut-offs, so that one name means one behaviour."""
    digest = hashlib.sha256((folder / WEIGHTS_FILE).read_bytes() + repr(card.cutoffs).encode())
    card = replace(card, version=f"{card.task}-{digest.hexdigest()[:8]}")
    write_atomically(folder / CARD_FILE, card.to_json().encode())
    return card
