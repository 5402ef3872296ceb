"""A nodule across the visits of a chart: what the reader has said of it, and what became of it."""

from dataclasses import dataclass

from greyzone.domain.records import Chart, Finding, Presence, Study
from greyzone.domain.visits import priors_of
from greyzone.tasks.lung.guidelines.facts import Feature, Nodule, NoduleType

LOBES = {"RUL": "right upper", "RML": "right middle", "RLL": "right lower", "LUL": "left upper", "LLL": "left lower"}


@dataclass(frozen=True, slots=True)
class Course:
    earlier: tuple[Finding, ...]
    """Oldest first, since the last visit that did not show it."""
    new: bool
    outside_prior: bool
    unmatched_in: Study | None
    """The latest prior, where nobody has yet said whether it shows this nodule."""
    provisional: bool


def course_of(chart: Chart, finding: Finding) -> Course:
    earlier: list[Finding] = []
    new = outside = False
    unmatched_in, provisional = None, finding.provisional
    for prior in reversed(priors_of(chart, chart.study(finding.study_id))):
        seen, absence = chart.lesion_at(finding.lesion_id, prior.id), chart.absences.get((finding.lesion_id, prior.id))
        if seen and not seen.dismissed:
            earlier.insert(0, seen)
            provisional |= seen.provisional
        elif absence and absence.presence is not Presence.UNMATCHED:
            provisional |= absence.provisional and not earlier
            if absence.presence is Presence.ABSENT:
                new = not earlier
                break
            outside |= not earlier
        elif not earlier:
            unmatched_in = prior
            break
    return Course(tuple(earlier), new, outside, unmatched_in, provisional)


def _visits_from(chart: Chart, finding: Finding, *, onwards: bool) -> list[Finding]:
    """The finding, then the same lesion at later or at earlier visits, nearest first."""
    visits = list(filter(None, (chart.lesion_at(finding.lesion_id, study.id) for study in chart.studies)))
    place = visits.index(finding) if finding in visits else 0
    return [finding, *(visits[place + 1 :] if onwards else reversed(visits[:place]))]


def answer_of(chart: Chart, finding: Finding, key: str) -> str:
    """What the reader says of a lesion holds for its earlier visits too, unless they said otherwise there."""
    return next(
        (visit.answers[key] for visit in _visits_from(chart, finding, onwards=True) if key in visit.answers), ""
    )


def earlier_answer(chart: Chart, finding: Finding, key: str) -> str:
    return next(
        (visit.answers[key] for visit in _visits_from(chart, finding, onwards=False) if key in visit.answers), ""
    )


def type_of(chart: Chart, finding: Finding) -> NoduleType:
    """A correction carries to the visits with the same proposal, so that it does not read as a change of type."""
    proposed = finding.measurements["type"]
    visits = _visits_from(chart, finding, onwards=True) + _visits_from(chart, finding, onwards=False)
    return NoduleType(
        next(
            (v.answers["type"] for v in visits if "type" in v.answers and v.measurements["type"] == proposed), proposed
        )
    )


def proposed_lobe(finding: Finding) -> str:
    """From the nodule's place in the lung and the usual course of the fissures, which are not looked for."""
    place = finding.measurements
    if "lung_height" not in place:
        return ""
    side = "L" if place["lung_side"] > 0 else "R"
    if place["lung_height"] < place["lung_depth"] - 0.2:
        return f"{side}LL"
    return "RML" if side == "R" and place["lung_height"] < 0.5 else f"{side}UL"


def nodule_of(chart: Chart, finding: Finding) -> Nodule:
    measured = finding.measurements
    return Nodule(
        type_of(chart, finding),
        measured["long_axis_mm"],
        measured["short_axis_mm"],
        measured["volume_mm3"],
        measured["solid_long_axis_mm"],
        measured["solid_short_axis_mm"],
        Feature(answer_of(chart, finding, "feature") or Feature.NONE),
    )
