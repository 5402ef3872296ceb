"""Work on scans that are not imported: one analysis, or one registration."""

import csv
import io
from dataclasses import dataclass, replace
from pathlib import Path

from greyzone.cohorts import cells
from greyzone.domain.errors import CannotAssess, Refusal
from greyzone.domain.files import write_atomically
from greyzone.domain.marks import Mark
from greyzone.domain.records import Measurements, Presence
from greyzone.domain.visits import differences
from greyzone.imaging.masks import mask_on
from greyzone.imaging.volume import Volume
from greyzone.imaging.volume_files import write_nifti
from greyzone.tasks.protocol import Task
from greyzone.tasks.registry import TASKS
from greyzone.usecases import analysis
from greyzone.workspace.journal import Reading


@dataclass(frozen=True)
class PriorResult:
    presence: Presence
    measurements: Measurements | None
    date: str
    notices: tuple[str, ...]


@dataclass(frozen=True)
class Analysis:
    scan: analysis.Scan
    reading: Reading
    prior: PriorResult | None

    def write_mask(self, path: Path) -> None:
        """On the geometry of the source, so that other programs can lay it over the scan."""
        source = self.scan.volume
        mask = mask_on(self.reading.sample.outline, source.geometry)
        write_nifti(Volume(mask, source.geometry, sides_known=source.sides_known), path)


def analyse(
    workspace: Path, task: Task, path: Path, mark: Mark | None, *, age_years: float | None, sex: str, prior: Path | None
) -> Analysis:
    scan = analysis.open_scan(path, task)
    sample = analysis.outline(task, scan.volume, mark)
    sample = analysis.with_person(sample, age_years or scan.identity.age_years, sex or scan.identity.sex)
    result = Analysis(scan, analysis.read_sample(analysis.active_model(workspace, task), task, sample), None)
    return replace(result, prior=_at_prior(task, result, prior)) if prior else result


def _at_prior(task: Task, current: Analysis, path: Path) -> PriorResult:
    try:
        prior = analysis.open_scan(path, task)
    except CannotAssess as error:
        raise CannotAssess(f"in the prior, {error.reason}") from error
    notices = [f"Prior: {notice}" for notice in prior.notices]
    if len({current.scan.identity.patient_id, prior.identity.patient_id} - {""}) > 1:
        notices.append("The prior has another patient id.")
    if unlike := differences(prior.volume.summary(), current.scan.volume.summary()):
        notices.append(f"The scans are not comparable: {'; '.join(unlike)}.")
    alignment = task.align(current.scan.volume, prior.volume)
    if alignment.doubt:
        return PriorResult(Presence.UNMATCHED, None, prior.identity.study_date, (*notices, alignment.doubt))
    sighting = analysis.find_again(task, current.reading.sample, prior.volume, alignment)
    measured = task.measure(sighting.sample) if sighting.sample else None
    return PriorResult(sighting.presence, measured, prior.identity.study_date, tuple(notices))


def map_points(fixed: Path, moving: Path, table: Path, out: Path) -> tuple[int, float]:
    """Writes `table` with its x, y and z mapped into `moving`. Returns the count and the registration's similarity."""
    try:
        rows = cells.read_rows(table, required=("x", "y", "z"))
    except Refusal as error:
        raise Refusal(f"Cannot read the points in {table}: {error}.") from error
    marks = cells.decimal_marks(row[axis] for row in rows.values() for axis in "xyz")

    def number(line: int, axis: str) -> float:
        try:
            return cells.parse_number(rows[line][axis], marks)
        except ValueError as error:
            raise Refusal(
                f'Cannot read the points in {table}: row {line}: {axis} "{rows[line][axis]}" {error}.'
            ) from error

    points = [[number(line, axis) for axis in "xyz"] for line in rows]
    if not points:
        raise Refusal(f"Cannot read the points in {table}: it has a header but no rows.")
    task, scan = _open_for_any_task(fixed)
    alignment = task.align(scan.volume, analysis.open_scan(moving, task).volume)
    if alignment.doubt:
        raise Refusal(f"Cannot register {fixed} to {moving}. {alignment.doubt}")
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(cells.as_text, next(iter(rows.values()))))
    for row, mapped in zip(rows.values(), alignment.map(points), strict=True):
        moved = {axis: f"{value:.3f}" for axis, value in zip("xyz", mapped, strict=True)}
        writer.writerow(moved.get(name) or cells.as_text(cell) for name, cell in row.items())
    write_atomically(out, text.getvalue().encode())
    return len(points), alignment.similarity


def _open_for_any_task(path: Path) -> tuple[Task, analysis.Scan]:
    reasons = []
    for task in TASKS.values():
        try:
            return task, analysis.open_scan(path, task)
        except CannotAssess as error:
            reasons.append(f"for the {task.name} task, {error.reason}")
    raise CannotAssess(" And ".join(reasons))
