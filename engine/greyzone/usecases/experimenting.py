"""Runs one of the papers' comparisons on the public data or on the user's own."""

from dataclasses import dataclass
from pathlib import Path

from greyzone.cohorts.table import is_table
from greyzone.domain.errors import Refusal
from greyzone.domain.scans import Skipped
from greyzone.experiments import mkd, pan, stable, udm
from greyzone.experiments.cohort import Cohort
from greyzone.experiments.design import Comparison, Settings
from greyzone.experiments.figures import Figure, figures_of
from greyzone.experiments.running import run_all
from greyzone.experiments.writing import write_results
from greyzone.models.device import best_device
from greyzone.tasks.protocol import Task
from greyzone.usecases.cohorts import labelled_samples, task_for_table
from greyzone.usecases.desk import Progress

_EXPERIMENTS = {"udm": udm, "pan": pan, "mkd": mkd, "stable": stable}


@dataclass(frozen=True)
class Findings:
    figures: list[Figure]
    files: list[Path]
    skipped: list[Skipped]


def run_experiment(
    name: str, source: Path, task: Task | None, settings: Settings, folder: Path, progress: Progress
) -> Findings:
    """`source` is the folder of public data, a cohort table, or for PAN an `.npz` file."""
    if settings.paper_backbone and name == "pan":
        raise Refusal("The pan experiment has one network. Leave out --backbone.")
    if settings.paper_backbone and not settings.quick and best_device().type == "cpu":
        raise Refusal("The paper's backbone would train for days without a GPU. Add --quick for a smoke test.")
    skipped: list[Skipped] = []
    comparisons = _comparisons(name, source, task, settings, skipped, progress)
    results = [
        (own, figures_of(own, answers)) for own, answers in run_all(comparisons, settings, folder / "trials", progress)
    ]
    files = write_results(name, settings, results, folder)
    return Findings([figure for _, figures in results for figure in figures], files, skipped)


def _comparisons(
    name: str, source: Path, task: Task | None, settings: Settings, skipped: list[Skipped], progress: Progress
) -> list[Comparison]:
    if source.is_dir():
        return _EXPERIMENTS[name].on_public_data(source, settings)
    if not source.exists():
        raise Refusal(f"There is no {source}.")
    if name == "pan" and source.suffix.lower() == ".npz":
        return [pan.on_pictures(source, settings)]
    if not is_table(source):
        raise Refusal(f"{source} is not a cohort table. Only the pan experiment takes an .npz file.")
    task = task or task_for_table(source)
    rows, samples = labelled_samples(source, task, skipped, progress)
    return _EXPERIMENTS[name].on_cohort(Cohort("cohort", source.name, task, rows, samples), settings)
