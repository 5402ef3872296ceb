"""The Growth section of a nodule's card."""

from greyzone.domain.assessment import Line, Plot, Section
from greyzone.domain.records import Chart, Finding
from greyzone.domain.visits import days_between, differences, priors_of, slice_mm
from greyzone.tasks.lung import THIN_SLICE_MM
from greyzone.tasks.lung.course import Course, nodule_of
from greyzone.tasks.lung.guidelines.facts import NoduleType, rounded
from greyzone.tasks.lung.guidelines.growth import growth, volume_noise_mm3
from greyzone.tasks.lung.guidelines.lung_rads import GROWTH_MM

_TITLE = "Growth"


def growth_section(chart: Chart, finding: Finding, course: Course) -> tuple[Section | None, bool]:
    """The section, where the patient has other visits, and whether the nodule is new or has grown."""
    study = chart.study(finding.study_id)
    if not course.earlier:
        if course.new:
            return Section(_TITLE, (Line("Change", "New: the prior does not show it", warning=True),)), True
        if course.unmatched_in:
            return Section(_TITLE, (Line("Change", f"Not matched in the prior of {course.unmatched_in.date}"),)), False
        if course.outside_prior:
            return Section(_TITLE, (Line("Change", "Unknown: its place is outside the prior scan"),)), False
        visits = chart.visits_like(study)
        if len(visits) > 1 and not priors_of(chart, study) and not all(visit.date for visit in visits):
            return Section(_TITLE, (Line("Change", "A visit has no date, so there is no doubling time"),)), False
        return None, False

    before = course.earlier[-1]
    prior = chart.study(before.study_id)
    then, now, days = nodule_of(chart, before), nodule_of(chart, finding), days_between(prior, study)
    change = growth(before.measurements["volume_mm3"], finding.measurements["volume_mm3"], days)
    change_mm = rounded(now.mean_mm, 1) - rounded(then.mean_mm, 1)
    noise = f" ± {change.noise_mm3:,.0f}" if change.noise_mm3 else ""
    if change.noise_mm3 is None:
        verdict = "Too small for a reliable interval"
    else:
        verdict = f"{'Beyond' if change.exceeds_noise else 'Within'} measurement noise"
    lines = [
        Line("Since", f"{prior.date} ({days} days)"),
        Line("Volume", f"{change.change_fraction:+.0%} ({change.change_mm3:+,.0f}{noise} mm³)"),
        Line("Diameter", f"{rounded(then.mean_mm, 1)} → {rounded(now.mean_mm, 1)} mm ({change_mm:+})"),
        Line("Noise", verdict, warning=change.exceeds_noise and change.change_mm3 > 0),
    ]
    if change.doubling_days:
        caveat = "" if change.exceeds_noise else " (noise alone could give this)"
        lines.append(Line("Doubling", f"{change.doubling_days:,.0f} days{caveat}"))
    summaries = prior.series_by_id(before.series_id).summary, study.series_by_id(finding.series_id).summary
    if any(visit.measurements["reaches_edge"] for visit in (before, finding)):
        lines.append(Line("Caution", "A scan may cut it off, so this change may be untrue", warning=True))
    if unlike := differences(*summaries):
        lines.append(Line("Caution", f"The scans are not comparable: {'; '.join(unlike)}", warning=True))
    elif now.kind is not NoduleType.SOLID or slice_mm(summaries[1]) > THIN_SLICE_MM:
        lines.append(Line("Caution", "The interval is for solid nodules on thin slices; here it may be wider"))
    grew = change_mm > GROWTH_MM or (change.exceeds_noise and change.change_mm3 > 0)
    return Section(_TITLE, tuple(lines), plot=_plot(chart, [*course.earlier, finding])), grew


def _plot(chart: Chart, visits: list[Finding]) -> Plot:
    studies = [chart.study(visit.study_id) for visit in visits]
    days = [float(days_between(studies[0], study)) for study in studies]
    volumes = [(v.measurements["volume_mm3"], volume_noise_mm3(v.measurements["volume_mm3"]) or 0) for v in visits]
    points = tuple(
        (day, volume, volume - noise, volume + noise) for day, (volume, noise) in zip(days, volumes, strict=True)
    )
    ticks = {day: study.date for day, study in zip(days, studies, strict=True)}
    return Plot("", "Volume in mm³", points, {"": tuple(point[:2] for point in points)}, ticks)
