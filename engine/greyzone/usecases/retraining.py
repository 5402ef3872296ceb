"""The Retrain button, and the rescoring that follows any change of model."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from greyzone.domain.errors import NoCall, Refusal
from greyzone.domain.records import Score
from greyzone.domain.runs import Outcome, RunReport, Step
from greyzone.domain.worklist import NEEDS_MARKING
from greyzone.models.cards import read_card
from greyzone.tasks.registry import TASKS
from greyzone.training import worker
from greyzone.training.cases import charts_of, read_cases
from greyzone.training.plan import Plan
from greyzone.usecases import model_versions
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.workspace import journal, versions

_DRAFT_PREFIX = ".draft-"
_ABANDONED_AFTER_S = 7 * 24 * 3600


def plan_lines(desk: Desk, task: str) -> list[str]:
    unmarked = sum(row.task == task and row.note.startswith(NEEDS_MARKING) for row in desk.worklist())
    return Plan.of(read_cases(desk.database, task)).lines(unmarked)


def is_spare_rank() -> bool:
    """Under torchrun, every rank but the first only helps to train."""
    return worker.under_torchrun() and os.environ["RANK"] != "0"


def help_to_train(workspace: Path, task: str, *, from_scratch: bool) -> None:
    worker.train_as_rank(workspace, task, from_scratch, None, lambda _: None)


def retrain(desk: Desk, task: str, *, from_scratch: bool, tell: Callable[[Step], None]) -> RunReport:
    """Until the last step, which is one transaction, nothing but a draft folder is written."""
    models = versions.models_folder(desk.folder)
    try:
        models.mkdir(mode=0o700, exist_ok=True)
        for left in models.glob(f"{_DRAFT_PREFIX}*"):
            if left.stat().st_mtime < time.time() - _ABANDONED_AFTER_S:
                shutil.rmtree(left, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_DRAFT_PREFIX, dir=models) as folder:
            train = worker.train_as_rank if worker.under_torchrun() else worker.train_in_worker
            report = train(desk.folder, task, from_scratch, draft := Path(folder, "model"), tell)
            if report.version and not (models / report.version).exists():
                draft.rename(models / report.version)
    except OSError as error:
        raise Refusal(f"The new model could not be saved: {error.strerror or error}. Nothing was changed.") from error
    if report.outcome is Outcome.PROMOTED:
        with desk.database.transaction():
            active = versions.folder_of(desk.folder, task, versions.history(desk.database, task)[-1])
            if read_card(active).version != report.judged_against:
                raise Refusal(
                    "The active model changed during training, so the new one was not promoted. Retrain again."
                )
            model_versions.activate(desk, task, report.version, "promote")
    return report


def rescore(desk: Desk, task: str, progress: Progress = no_progress) -> bool:
    """Brings open findings to the active model. What a reader has reviewed keeps the call that they saw.

    It can be stopped at any point, and goes on from there the next time. Returns whether it had work to do.
    """
    if (activation_id := versions.awaits_rescoring(desk.database, task)) is None:
        return False

    from greyzone.usecases.analysis import active_model

    model, charts = active_model(desk.folder, TASKS[task]), list(charts_of(desk.database, task))
    for done, chart in enumerate(charts):
        progress(done, len(charts), "new scores")
        results: list[tuple[int, Score | None, str]] = []
        for finding in chart.findings:
            study = chart.study(finding.study_id)
            settled = finding.score and (study.reviewed or any(not label.blind for label in finding.labels))
            if study.task != task or settled or (finding.score and finding.score.model_version == model.card.version):
                continue
            try:
                results.append((finding.outline_id, model.score(desk.sample(finding.outline_id)), ""))
            except NoCall as reason:
                results.append((finding.outline_id, None, str(reason)))
        with desk.database.transaction():
            if versions.awaits_rescoring(desk.database, task) != activation_id:
                return True  # Another model was activated meanwhile, and has a rescoring of its own.
            for outline_id, score, why_not in results:
                journal.add_score(desk.database, outline_id, model.card, score, why_not)
            if results:
                desk.refresh(chart.patient.id)
    versions.note_rescored(desk.database, activation_id)
    return True
