"""From a scan to a sample, and from a sample to measurements and a score. Nothing here is stored."""

from dataclasses import dataclass, replace
from pathlib import Path

from greyzone.cohorts.table import Row
from greyzone.domain.errors import CannotAssess, NoCall, Refusal
from greyzone.domain.marks import Mark
from greyzone.domain.scans import Identity
from greyzone.imaging.alignment import Alignment
from greyzone.imaging.reading import find_in_scan, load_volume, read_in_scan
from greyzone.imaging.sources import SourceFile
from greyzone.imaging.volume import Volume
from greyzone.models.loaded import CallModel, call_model, outline_model
from greyzone.tasks.protocol import Sighting, Task
from greyzone.tasks.sample import Sample
from greyzone.workspace import versions
from greyzone.workspace.journal import Reading


@dataclass(frozen=True)
class Scan:
    volume: Volume
    identity: Identity
    files: tuple[SourceFile, ...]
    notices: tuple[str, ...]


def active_model(workspace: Path, task: Task) -> CallModel:
    return call_model(versions.active_folder(workspace, task.name))


def warm_up(workspace: Path, task: Task) -> None:
    """Loads a task's networks, so that the first click is as quick as the rest."""
    active_model(workspace, task)
    outline_model(task.name)


def open_scan(scan: Path, task: Task) -> Scan:
    """The series of a study that suits the task best. Raises CannotAssess where none does."""
    usable, refusal = [], None
    for series in (stacks := find_in_scan(scan)):
        try:
            volume = read_in_scan(scan, series)
            notices = task.check(volume)
        except Refusal as error:
            refusal = refusal or error
        else:
            usable.append(Scan(volume, series.identity, series.files, volume.notices + notices))
            usable = [max(usable, key=lambda found: task.series_rank(found.volume.summary()))]
    if not usable:
        raise refusal or CannotAssess("the scan holds no series.")
    (best,) = usable
    if len(stacks) == 1:
        return best
    name = f"{best.volume.acquisition.description or 'unnamed'} ({best.volume.summary().images} images)"
    return replace(
        best, notices=(*best.notices, f"Of {len(stacks)} stacks, {task.wording.series_rule} was read: {name}.")
    )


def outline(task: Task, volume: Volume, mark: Mark | None) -> Sample:
    task.check(volume)
    return outline_model(task.name).run(lambda network: task.outline(volume.upright(), mark, network))


def find_again(task: Task, known: Sample, volume: Volume, alignment: Alignment) -> Sighting:
    task.check(volume)
    return outline_model(task.name).run(lambda network: task.find_again(known, volume.upright(), alignment, network))


def with_person(sample: Sample, age_years: float | None, sex: str) -> Sample:
    person = {"age_years": age_years, "female": {"F": 1.0, "M": 0.0}.get(sex)}
    return replace(sample, facts={k: v for k, v in {**sample.facts, **person}.items() if v is not None})


def read_sample(model: CallModel, task: Task, sample: Sample) -> Reading:
    try:
        return Reading(sample, task.measure(sample), model.card, model.score(sample))
    except NoCall as reason:
        return Reading(sample, task.measure(sample), model.card, None, str(reason))


def sample_for_row(task: Task, row: Row, scan: Scan | None) -> Sample | None:
    """None for a row whose study still needs marking."""
    if row.facts:
        task.measure(Sample.of_facts(row.facts))  # Refuses figures that no person has, as in the wrong unit.
    if scan is None:
        return with_person(Sample.of_facts(row.facts), row.age_years, row.sex)
    volume, who = scan.volume, scan.identity
    if row.mask:
        sample = task.sample_from_mask(volume, load_volume(row.mask))
    elif not task.needs_mark:
        sample = outline(task, volume, None)
    elif row.point_lps_mm:
        # The table states that there is a lesion here, which is a reader insisting.
        sample = outline(task, volume, Mark(row.point_lps_mm, insist=True))
    else:
        return None
    sample = replace(sample, facts={**row.facts, **sample.facts})
    return with_person(sample, row.age_years or who.age_years, row.sex or who.sex)
