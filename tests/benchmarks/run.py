"""Runs the benchmarks named on the command line, or all of them, and prints the table that docs/benchmarks.md holds."""

import os
import sys
from importlib import import_module
from pathlib import Path

from timing import in_new_process

sys.path.insert(1, str(Path(__file__).parents[1]))
os.environ["QT_QPA_PLATFORM"] = "offscreen"

MODULES = {
    "analysis": ("reading", "scoring", "registration", "head"),
    "window": ("review", "switch", "memory"),
    "starting": ("start", "commands"),
    "scale": ("large_scans", "many_nodules", "many_studies", "importing", "leaks", "kills"),
    "training": ("retraining", "throughput"),
    "gate": ("promotions", "learning_curve"),
}


def print_rows(module, name):
    for row in getattr(import_module(module), name)():
        print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    homes = {name: module for module, names in MODULES.items() for name in names}
    if unknown := set(sys.argv[1:]) - set(homes):
        sys.exit(f"There is no benchmark {unknown.pop()}. Choose from: {', '.join(homes)}.")
    print("| Work | Greyzone | Beside it |\n| --- | --- | --- |", flush=True)
    for name in sys.argv[1:] or homes:
        in_new_process(print_rows, homes[name], name)
