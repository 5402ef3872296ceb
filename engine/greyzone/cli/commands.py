"""Each command calls one use case, and says what came of it. It imports only what it needs."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from greyzone.cli import care_commands, exchange_commands, model_commands
from greyzone.cli.outcome import Outcome, import_outcome, show_progress, skipped_lines
from greyzone.domain.errors import NothingFound, Refusal
from greyzone.domain.marks import Mark
from greyzone.tasks.registry import TASKS
from greyzone.usecases.desk import Desk, default_workspace


def run(given: Namespace) -> Outcome:
    given.workspace = given.workspace or default_workspace()
    if name := getattr(given, "task", None):
        given.task = TASKS.get(name) or given.wrong_usage(f"--task must be {' or '.join(TASKS)}, not {name}")
    return _COMMANDS[given.command](given)


def _keep_sources(out: Path | None, *sources: Path | None) -> None:
    if out and out.exists() and any(source and source.exists() and out.samefile(source) for source in sources):
        raise Refusal(f"Cannot write {out}: it is one of the inputs.")


def _import(given: Namespace) -> Outcome:
    from greyzone.usecases.intake import analyse_unasked, import_paths

    with Desk(given.workspace) as desk:
        report = import_paths(desk, given.paths, given.task, show_progress)
        analyse_unasked(desk, report, show_progress)
    return import_outcome(report)


def _convert(given: Namespace) -> Outcome:
    from greyzone.imaging.reading import load_volume
    from greyzone.imaging.volume_files import write_nifti

    _keep_sources(given.out, given.scan)
    volume = load_volume(given.scan)
    write_nifti(volume, given.out)
    shape = volume.geometry.shape[::-1]
    fields = {"shape": shape, "spacing_mm": volume.geometry.spacing_mm[::-1].tolist(), "notices": volume.notices}
    return Outcome(fields, [f"Wrote {given.out}: {' × '.join(map(str, shape))} voxels.", *volume.notices])


def _analyze(given: Namespace) -> Outcome:
    task = given.task
    if task.needs_mark and given.at is None:
        given.wrong_usage(f"the {task.name} task needs --at=X,Y,Z")
    if not task.needs_mark and (given.at or given.diameter):
        given.wrong_usage(f"the {task.name} task takes no --at or --diameter")

    from greyzone.usecases.one_off import analyse

    _keep_sources(given.mask, given.scan, given.prior)
    mark = given.at and Mark(given.at, given.diameter, given.insist)
    try:
        result = analyse(given.workspace, task, given.scan, mark, age_years=given.age, sex=given.sex, prior=given.prior)
    except NothingFound as error:
        raise Refusal(f"{error} Add --insist to outline it anyway.") from error
    if given.mask:
        result.write_mask(given.mask)
    reading, score = result.reading, result.reading.score
    fields: dict[str, Any] = {
        "call": score and score.call(given.strategy).word,
        "score": score and score.value,
        "probabilities": score and {call.word: p for call, p in score.cutoffs.probabilities(score.value).items()},
        "reason": reading.no_call_reason or None,
        "strategy": given.strategy,
        "model_version": reading.model.version,
        **reading.measurements,
    }
    notices = list(result.scan.notices)
    if not reading.model.validated:
        notices.append("The active model is not validated.")
    if score and score.could_change(given.strategy):
        notices.append("Measurement error alone could change this call.")
    if prior := result.prior:
        fields |= {"prior": prior.presence, "prior_date": prior.date or None}
        fields |= {f"prior_{name}": (prior.measurements or {}).get(name) for name in reading.measurements}
        notices += prior.notices
    lines = [f"{name}: {_readable(value)}" for name, value in fields.items() if value is not None]
    return Outcome(fields | {"notices": notices}, [*lines, *notices, task.wording.meaning])


def _readable(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{name} {_readable(inner)}" for name, inner in value.items())
    return f"{value:.{2 if abs(value) < 100 else 0}f}" if isinstance(value, float) else str(value)


def _register(given: Namespace) -> Outcome:
    from greyzone.usecases.one_off import map_points

    _keep_sources(given.out, given.fixed, given.moving, given.points)
    count, similarity = map_points(given.fixed, given.moving, given.points, given.out)
    return Outcome({"points": count, "similarity": similarity}, [f"Wrote {count} points to {given.out}."])


def _predict(given: Namespace) -> Outcome:
    from greyzone.usecases.cohorts import predict_cohort

    _keep_sources(given.out, given.cohort)
    prediction = predict_cohort(given.workspace, given.cohort, given.task, given.strategy, given.out, show_progress)
    counts = ", ".join(f"{count} {call}" for call, count in prediction.counts.items())
    return Outcome(asdict(prediction), [f"Wrote {given.out}: {counts}.", *skipped_lines(prediction.skipped)])


def _doctor(given: Namespace) -> Outcome:
    from greyzone.usecases.desk import active_card
    from greyzone.usecases.diagnostics import device_name, versions

    available, detail = given.probe_opengl()
    fields = {
        "versions": versions(),
        "device": device_name(),
        "opengl": {"available": available, "detail": detail},
        "models": {name: active_card(given.workspace, name).version for name in TASKS},
        "workspace": str(given.workspace),
    }
    return Outcome(fields, [f"{name}: {_readable(value)}" for name, value in fields.items()])


_COMMANDS: dict[str, Callable[[Namespace], Outcome]] = {
    "import": _import,
    "convert": _convert,
    "analyze": _analyze,
    "register": _register,
    "predict": _predict,
    "train": model_commands.train,
    "models": model_commands.models,
    "experiment": model_commands.experiment,
    "studies": exchange_commands.studies,
    "report": exchange_commands.report,
    "export": exchange_commands.export,
    "pacs": exchange_commands.pacs,
    "backup": care_commands.backup,
    "restore": care_commands.restore,
    "remove": care_commands.remove,
    "audit": care_commands.audit,
    "doctor": _doctor,
}
