"""`greyzone train`, `models` and `experiment`."""

import math
import sys
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from greyzone.cli.outcome import Outcome, show_progress, skipped_lines
from greyzone.domain.runs import Step
from greyzone.tasks.registry import TASKS
from greyzone.usecases import model_versions, retraining
from greyzone.usecases.desk import Desk


def train(given: Namespace) -> Outcome:
    task, stages = given.task.name, set()
    if retraining.is_spare_rank():
        retraining.help_to_train(given.workspace, task, from_scratch=given.from_scratch)
        given.json = False
        return Outcome({}, [])

    def tell(step: Step) -> None:
        if step.stage not in stages:
            stages.add(step.stage)
            print(f"{step.share_done:.0%} {step.stage}", file=sys.stderr)

    with Desk(given.workspace) as desk:
        plan = retraining.plan_lines(desk, task)
        print(*plan, sep="\n", file=sys.stderr)
        report = retraining.retrain(desk, task, from_scratch=given.from_scratch, tell=tell)
        retraining.rescore(desk, task, show_progress)
    lines = [report.headline] + [f"Version {report.version}; the best candidate was {report.winner}."] * bool(
        report.version
    )
    for row in report.comparisons:
        lines.append(
            f"{row.name} ({row.cases}): log-loss {row.log_loss[0]:.3f} → {row.log_loss[1]:.3f}, "
            f"c-a F {100 * row.sensitive_f[0]:.1f} → {100 * row.sensitive_f[1]:.1f}, positives called negative "
            f"{row.positives_called_negative[0]} → {row.positives_called_negative[1]}"
        )
    fields = {name: value for name, value in asdict(report).items() if name != "likely_positives"}
    return Outcome(fields | {"plan": plan}, lines)


def models(given: Namespace) -> Outcome:
    wanted = {"list": 0, "activate": 1, "rollback": 0, "export": 2, "import": 1}[given.action]
    if len(given.operands) != wanted or (given.action == "rollback" and not given.task):
        given.wrong_usage("give one of: list, activate VERSION, rollback --task T, export VERSION OUT.zip, import FILE")
    with Desk(given.workspace) as desk:
        if given.action == "activate":
            task = model_versions.find(desk, given.operands[0]).card.task
            model_versions.activate(desk, task, given.operands[0])
            retraining.rescore(desk, task, show_progress)
        elif given.action == "rollback":
            model_versions.roll_back(desk, given.task.name)
            retraining.rescore(desk, given.task.name, show_progress)
        elif given.action == "export":
            model_versions.export_version(desk, given.operands[0], Path(given.operands[1]))
        elif given.action == "import":
            model_versions.import_version(desk, Path(given.operands[0]))
        listed = [
            version
            for task in ([given.task.name] if given.task else TASKS)
            for version in model_versions.list_versions(desk, task)
        ]
    rows = [
        {
            "task": v.card.task,
            "version": v.card.version,
            "origin": v.origin,
            "active": v.active,
            "validated": v.card.validated,
            "created": v.card.created,
        }
        for v in listed
    ]
    lines = [
        f"{'*' if v.active else ' '} {v.card.version}  "
        f"{v.origin}{'' if v.card.validated else ', not validated'}  {v.card.created}"
        for v in listed
    ]
    return Outcome({"models": rows}, lines)


def experiment(given: Namespace) -> Outcome:
    if given.data is None:
        given.wrong_usage("give --data: a cohort table, an .npz for pan, or the folder of public data")

    from greyzone.experiments.design import Settings
    from greyzone.usecases.experimenting import run_experiment

    settings = Settings(given.seeds or (1 if given.quick else 3), given.quick, given.backbone == "paper")
    # A smoke test must not overwrite the tables of a full run.
    folder = given.out or given.workspace / "experiments" / (given.name + "-quick" * given.quick)
    found = run_experiment(given.name, given.data, given.task, settings, folder, show_progress)
    results = [
        {name: None if isinstance(value, float) and math.isnan(value) else value for name, value in asdict(own).items()}
        for own in found.figures
    ]
    fields = {"results": results, "files": list(map(str, found.files)), "skipped": list(map(asdict, found.skipped))}
    page = (folder / "results.md").read_text(encoding="utf-8")
    return Outcome(fields, [page, *skipped_lines(found.skipped), f"Wrote the tables and plots to {folder}."])
