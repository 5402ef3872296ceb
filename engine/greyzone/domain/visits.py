"""A patient's visits in time, and whether two of them can be compared."""

from datetime import date

from greyzone.domain.records import Chart, Study
from greyzone.domain.scans import SeriesSummary

DAYS_A_YEAR = 365.25
_THICKNESS_RATIO = 1.3


def years_between(earlier: date, later: date) -> float:
    return (later - earlier).days / DAYS_A_YEAR


def days_between(earlier: Study, later: Study) -> int:
    return (date.fromisoformat(later.date) - date.fromisoformat(earlier.date)).days


def priors_of(chart: Chart, study: Study) -> list[Study]:
    """Earlier assessable visits of the same task, oldest first. A copy of the same images is not a prior."""
    own = {series.digest for series in study.series}
    return [
        other
        for other in chart.visits_like(study)
        if "" < other.date < study.date
        and any(study.task not in series.refusals for series in other.series)
        and own.isdisjoint(series.digest for series in other.series)
    ]


def slice_mm(summary: SeriesSummary) -> float:
    return summary.acquisition.thickness_mm or max(summary.spacing_mm)


def differences(earlier: SeriesSummary, later: SeriesSummary) -> list[str]:
    """What changed between two series in ways that change measurements."""
    before, after = earlier.acquisition, later.acquisition
    found = []
    thinner, thicker = sorted((slice_mm(earlier), slice_mm(later)))
    if thicker > _THICKNESS_RATIO * thinner:
        found.append(f"slice thickness {slice_mm(earlier):.3g} → {slice_mm(later):.3g} mm")
    if before.kernel and after.kernel and before.kernel != after.kernel:
        found.append(f"kernel {before.kernel} → {after.kernel}")
    if None not in (before.contrast, after.contrast) and before.contrast != after.contrast:
        found.append("contrast at one visit only")
    if (
        before.scanner
        and after.scanner
        and (before.manufacturer, before.scanner) != (after.manufacturer, after.scanner)
    ):
        found.append("a different scanner")
    return found
