"""Writes a workspace's findings as a cohort table with crops and masks, for another workspace to import."""

import random
import secrets
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from greyzone.cohorts.cells import csv_bytes
from greyzone.domain.errors import Refusal
from greyzone.domain.files import drafted_folder, write_atomically
from greyzone.domain.records import Chart, Finding
from greyzone.imaging.volume_files import write_nifti
from greyzone.tasks.protocol import Task
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.workspace import catalogue, charts

TABLE_FILE = "cohort.csv"
_SHIFT_DAYS = (365, 3650)
_SPLITS = ("test", "val", "train")


@dataclass(frozen=True, slots=True)
class Export:
    table: Path
    exported: int
    left_out: int
    """Findings that are provisional, unreadable or not a lesion."""

    @property
    def summary(self) -> str:
        left_out = f" {self.left_out:,} provisional, unreadable or dismissed ones were left out." * bool(self.left_out)
        return f"Wrote {self.exported:,} findings to {self.table}.{left_out}"


def export_cohort(
    desk: Desk, task: Task, out: Path, *, identified: bool = False, progress: Progress = no_progress
) -> Export:
    patients, rows, left_out = catalogue.patients_with(desk.database, task.name), list[dict[str, object]](), 0
    # The order of import would give the patients away to anyone who knows it.
    random.SystemRandom().shuffle(patients)
    sites: dict[str, str] = defaultdict(lambda: f"site-{len(sites) + 1}")
    with drafted_folder(out) as folder:
        for done, chart in enumerate(map(desk.chart, patients)):
            progress(done, len(patients), "the export")
            marked = [finding for finding in chart.findings if chart.study(finding.study_id).task == task.name]
            kept = list(filter(_exportable, marked))
            left_out += len(marked) - len(kept)
            code, shift = (
                secrets.token_hex(6),
                timedelta(0 if identified else random.SystemRandom().randint(*_SHIFT_DAYS)),
            )
            splits = {own.columns.get("split") for own in charts.cohort_findings(desk.database, chart.patient.id)}
            for place, finding in enumerate(kept, start=1):
                study, name = chart.study(finding.study_id), f"case-{code}-{place}"
                who = {
                    "id": name,
                    "patient": f"patient-{code}",
                    **(
                        {"patient_id": chart.patient.external_id, "patient_name": chart.patient.name}
                        if identified
                        else {}
                    ),
                    "date": study.date and (date.fromisoformat(study.date) - shift).isoformat(),
                    "site": study.site if identified or not study.site else sites[study.site],
                    "split": next((split for split in _SPLITS if split in splits), ""),
                }
                rows.append(who | _described(task, chart, finding) | _files(desk, finding, folder, name))
        if not rows:
            raise Refusal(f"The workspace has no accepted {task.wording.finding} to export.")
        write_atomically(folder / TABLE_FILE, csv_bytes([list(rows[0]), *(row.values() for row in rows)]))
    desk.note(f"export {len(rows)} {task.name} findings, {'identified' if identified else 'de-identified'}")
    return Export(out / TABLE_FILE, len(rows), left_out)


def _exportable(finding: Finding) -> bool:
    return finding.label.verdict.call is not None if finding.label else not finding.provisional


def _described(task: Task, chart: Chart, finding: Finding) -> dict[str, object]:
    study, label = chart.study(finding.study_id), finding.label
    person = {"age": study.age_years, "sex": chart.patient.sex} if task.uses_age_and_sex else {}
    return {
        "label": label and label.verdict,
        "label_source": label and label.kind,
        # A match that nobody accepted must not link visits in the other workspace.
        "lesion": "" if finding.provisional else finding.number,
        "synthetic": "yes" * study.synthetic,
        **person,
        **dict.fromkeys(task.fact_columns),
        **task.facts_for_table(finding.measurements),
    }


def _files(desk: Desk, finding: Finding, folder: Path, name: str) -> dict[str, object]:
    sample = desk.sample(finding.outline_id)
    if not sample.has_image:
        return {"image": "", "mask": ""}
    paths = {"image": f"images/{name}.nii.gz", "mask": f"masks/{name}.nii.gz"}
    for volume, path in zip((sample.image, sample.outline), paths.values(), strict=True):
        write_nifti(volume, folder / path)
    return {**paths}
