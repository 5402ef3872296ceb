"""Adds scans to the workspace. One bad file never stops the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from greyzone.domain.errors import CannotAssess, Refusal
from greyzone.domain.scans import SEGMENTATION, Identity, Skipped
from greyzone.imaging.reading import FoundSeries, find_series
from greyzone.imaging.sources import SourceFile, walk
from greyzone.imaging.volume import Volume
from greyzone.tasks.protocol import Task
from greyzone.tasks.registry import TASKS
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.usecases.opening import source_now
from greyzone.workspace import catalogue


@dataclass
class ImportReport:
    imported: int = 0
    already_present: int = 0
    skipped: list[Skipped] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    studies: dict[int, int] = field(default_factory=dict)
    """The patient of each study that was touched."""

    def set_aside(self, name: str, reason: str) -> None:
        self.skipped.append(Skipped(name, reason))

    def count(self, filed: catalogue.Filed, name: str, *, is_new: bool) -> None:
        self.imported += is_new
        self.already_present += not is_new
        self.studies[filed.study_id] = filed.patient_id
        if is_new and filed.also_under_another_patient:
            self.notices.append(f"{name}: the same images are also filed under another patient.")


def import_scans(
    desk: Desk, paths: Sequence[Path], task: Task | None, report: ImportReport, progress: Progress = no_progress
) -> None:
    sources, others = list(walk(paths, report.skipped)), list[Skipped]()
    found = find_series(sources, others)
    segmentations = {other.path for other in others if other.reason == SEGMENTATION}
    report.skipped += [other for other in others if other.path not in segmentations]
    for done, series in enumerate(found):
        name = _name_of(series)
        progress(done, len(found), Path(name).name)
        reported = len(report.skipped)
        try:
            volume = series.read(report.skipped)
        except Refusal as error:
            if len(report.skipped) == reported:
                report.set_aside(name, str(error))
            continue
        identity = series.identity if series.frames else Identity(patient_name=series.files[0].name.split(".")[0])
        filed = file_volume(desk, volume, identity, series.files, task)
        report.count(filed, name, is_new=filed.is_new)
        report.notices += [f"{name}: {notice}" for notice in volume.notices]
    for source in (source for source in sources if str(source) in segmentations):
        from greyzone.usecases.detections import import_segmentation

        progress(0, 0, source.name)
        try:
            import_segmentation(desk, source, report)
        except Refusal as error:
            report.set_aside(str(source), str(error))


def file_volume(
    desk: Desk,
    volume: Volume,
    identity: Identity,
    files: tuple[SourceFile, ...],
    task: Task | None,
    *,
    site: str = "",
    synthetic: bool = False,
    from_table: bool = False,
) -> catalogue.Filed:
    refusals = {}
    for name, candidate in TASKS.items():
        try:
            candidate.check(volume)
        except CannotAssess as error:
            refusals[name] = error.reason
    likeliest = max(TASKS.values(), key=lambda t: (t.name not in refusals, t.modality == volume.acquisition.modality))
    if not identity.study_description:
        identity = replace(identity, study_description=volume.acquisition.description or volume.acquisition.body_part)
    entry = catalogue.Entry(
        identity,
        volume.digest(),
        volume.summary(),
        refusals,
        source_now(files),
        (task or likeliest).name,
        site,
        synthetic,
        id_is_trusted=from_table,
    )
    # A cohort is thousands of scans that may never be opened, and would flush the cache.
    if not from_table and desk.cache.get(entry.digest) is None:
        desk.cache.put(entry.digest, volume.voxels, volume.header())
    with desk.database.transaction():
        filed = catalogue.file_series(desk.database, entry)
        chart = desk.chart(filed.patient_id)
        study = chart.study(filed.study_id)
        # A study's first series may have been a localizer, which says little about its task.
        unsuited = all(study.task in series.refusals for series in study.series) and entry.task not in refusals
        if (task or unsuited) and not chart.findings_in(study.id):
            catalogue.set_task(desk.database, study.id, entry.task)
        desk.refresh(filed.patient_id)
    return filed


def _name_of(series: FoundSeries) -> str:
    first = series.files[0]
    return str(first) if len(series.files) == 1 else first.path if first.member else str(Path(first.path).parent)
