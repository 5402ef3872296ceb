"""What a reader signs. It is stored whole, so that no later change to the chart or the models can alter it."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from greyzone.domain.assessment import Line, Plot, Section, WindowPreset
from greyzone.domain.coding import Code, Quantity, Region

NOTICE = "For research. Greyzone is not a medical device."


@dataclass(frozen=True, slots=True)
class KeyImage:
    outline_id: int
    caption: str
    axis: int
    window: WindowPreset


@dataclass(frozen=True, slots=True)
class ReportedFinding:
    title: str
    series_id: int
    outline_id: int
    tracking_uid: str
    """The same at every visit of the lesion."""
    label: str
    call: str
    model_version: str
    sections: tuple[Section, ...]
    regions: tuple[Region, ...]
    key_images: tuple[KeyImage, ...]


@dataclass(frozen=True, slots=True)
class Report:
    title: str
    procedure: Code
    header: tuple[Line, ...]
    study_date: str
    visit_number: int
    category: str
    impression: tuple[Line, ...]
    findings: tuple[ReportedFinding, ...]
    strategy: str
    limits: str
    comment: str = ""
    number: int = 0
    """0 for the report itself, then 1, 2 and so on for its addenda."""
    signer: str = ""
    signed_at: str = ""
    """ISO 8601 in UTC; blank in a draft."""
    uid: str = ""

    @property
    def heading(self) -> str:
        name = f"Addendum {self.number}" if self.number else self.title
        return name if self.signer else f"{name} (DRAFT, not signed)"

    @property
    def signature(self) -> str:
        when = self.signed_at[:16].replace("T", " ")
        return f"Signed by {self.signer}, {when} UTC." if self.signer else "Not signed."

    def to_json(self) -> str:
        return json.dumps(asdict(self), allow_nan=False)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = _frozen(json.loads(text))
        parts = {name: tuple(Line(**line) for line in fields[name]) for name in ("header", "impression")}
        findings = tuple(map(_finding, fields["findings"]))
        return cls(**fields | parts | {"procedure": Code(*fields["procedure"]), "findings": findings})


def _frozen(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _frozen(inner) for name, inner in value.items()}
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _finding(fields: dict[str, Any]) -> ReportedFinding:
    images = tuple(KeyImage(**own | {"window": WindowPreset(**own["window"])}) for own in fields["key_images"])
    parts: dict[str, Any] = {
        "key_images": images,
        "sections": tuple(map(_section, fields["sections"])),
        "regions": tuple(map(_region, fields["regions"])),
    }
    return ReportedFinding(**fields | parts)


def _section(fields: dict[str, Any]) -> Section:
    plot = fields["plot"]
    ticks = {float(x): words for x, words in plot["x_ticks"].items()} if plot else {}
    lines = tuple(Line(**line) for line in fields["lines"])
    return Section(fields["title"], lines, plot=plot and Plot(**plot | {"x_ticks": ticks}))


def _region(fields: dict[str, Any]) -> Region:
    def coded(own: dict[str, Any], *names: str) -> dict[str, Any]:
        return own | {name: own[name] and Code(*own[name]) for name in names}

    quantities = tuple(Quantity(**coded(own, "name", "unit", "derivation")) for own in fields["quantities"])
    return Region(**coded(fields | {"quantities": quantities}, "category", "kind", "site", "side"))
