"""Runs trials, and keeps each one's answers so that a stopped experiment resumes."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save

from greyzone.domain.files import write_atomically
from greyzone.experiments.design import Answers, Comparison, Settings, Trial

Results = dict[tuple[str, str], list[Answers]]
"""By setting and method, the pooled answers of each seed."""


def run_all(
    comparisons: Sequence[Comparison], settings: Settings, folder: Path, progress: Callable[[int, int, str], None]
) -> Iterator[tuple[Comparison, Results]]:
    total, done = sum(len(comparison.trials) for comparison in comparisons), 0
    for comparison in comparisons:
        parts: dict[tuple[str, str], dict[int, list[Answers]]] = defaultdict(lambda: defaultdict(list))
        for trial in comparison.trials:
            name = ", ".join(filter(None, (comparison.name, trial.setting, trial.name, f"seed {trial.seed}")))
            key = [version("greyzone"), name, comparison.protocol, comparison.fingerprint, settings.quick]
            path = folder / f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:20]}.safetensors"
            progress(done, total, f"{name} (done before)" if path.exists() else name)
            for method, answers in _stored(trial, path).items():
                parts[trial.setting, method][trial.seed].append(answers)
            done += 1
        yield comparison, {key: [Answers.joined(own) for own in by_seed.values()] for key, by_seed in parts.items()}


def _stored(trial: Trial, path: Path) -> Mapping[str, Answers]:
    if not path.exists():
        torch.manual_seed(trial.seed)
        arrays = {
            f"{place:02} {method}": np.stack([own.cases, own.calls, own.scores], dtype=np.float64)
            for place, (method, own) in enumerate(trial.run().items())
        }
        write_atomically(path, save(arrays))
    return {
        name[3:]: Answers(cases.astype(int), calls.astype(int), scores)
        for name, (cases, calls, scores) in sorted(load_file(path).items())
    }
