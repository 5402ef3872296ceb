"""The command line's grammar. It imports no numerical library, so that `--help` answers at once."""

import argparse
import math
import os
from collections.abc import Callable, Sequence
from pathlib import Path

from greyzone.domain.calls import Strategy
from greyzone.domain.marks import Point

_SCAN_HELP = "a DICOM folder, a zip or a volume file"


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="greyzone",
        description="A second reader for lung nodules and hippocampal atrophy. For research; not a medical device.",
        epilog="Points are LPS millimetres. Exit 0 is success, 1 a refusal, 2 wrong usage.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, task: bool | None = None) -> argparse.ArgumentParser:
        own = commands.add_parser(name, help=summary, description=summary)
        own.set_defaults(wrong_usage=own.error)
        own.add_argument("--workspace", type=Path, metavar="DIR", help="default: Greyzone in your data directory")
        own.add_argument("--json", action="store_true", help="print one JSON object")
        if task is not None:
            own.add_argument("--task", required=task, help="lung or brain")
        return own

    importing = command("import", "Add scans, or a cohort table, to the workspace.", task=False)
    importing.add_argument("paths", nargs="+", type=Path, metavar="PATH")

    convert = command("convert", "Write a scan as NIfTI, as it is read.")
    convert.add_argument("scan", type=Path, metavar="SCAN", help=_SCAN_HELP)
    convert.add_argument("out", type=Path, metavar="OUT.nii.gz")

    analyze = command("analyze", "Outline, measure and call one nodule or one head.", task=True)
    analyze.add_argument("scan", type=Path, metavar="SCAN", help=_SCAN_HELP)
    analyze.add_argument("--at", type=_point, metavar="X,Y,Z", help="lung: a point in the nodule, as --at=-47,30,-169")
    analyze.add_argument("--diameter", type=_between(1, 100), metavar="MM", help="lung: as a drag across the nodule")
    analyze.add_argument("--insist", action="store_true", help="lung: outline even where no nodule is found")
    analyze.add_argument("--age", type=_between(1, 125), metavar="N", help="brain: in years")
    analyze.add_argument("--sex", type=str.upper, choices=("F", "M"), help="brain")
    analyze.add_argument("--prior", type=Path, metavar="SCAN", help="an earlier scan to measure too")
    analyze.add_argument("--mask", type=Path, metavar="OUT", help="write the outline as NIfTI, on the scan's grid")

    register = command("register", "Map the columns x, y and z of a table from one scan into another.")
    register.add_argument("fixed", type=Path, metavar="FIXED")
    register.add_argument("moving", type=Path, metavar="MOVING")
    register.add_argument("--points", type=Path, required=True, metavar="IN.csv")
    register.add_argument("--out", type=Path, required=True, metavar="OUT.csv")

    predict = command("predict", "Score a cohort table with the active model.", task=True)
    predict.add_argument("cohort", type=Path, metavar="COHORT")
    predict.add_argument("--out", type=Path, required=True, metavar="OUT.csv")

    for own in (analyze, predict):
        own.add_argument("--strategy", type=Strategy, choices=list(Strategy), default=Strategy.SENSITIVE)
    train = command("train", "Retrain from the workspace's labels, and switch only to a better model.", task=True)
    train.add_argument("--from-scratch", action="store_true", help="train a whole new network")

    models = command("models", "List, activate, roll back, export or import model versions.", task=False)
    models.add_argument(
        "action", nargs="?", default="list", choices=("list", "activate", "rollback", "export", "import")
    )
    models.add_argument(
        "operands", nargs="*", metavar="ARG", help="activate VERSION; export VERSION OUT.zip; import FILE"
    )
    experiment = command("experiment", "Compare a paper's method with its baselines.", task=False)
    experiment.add_argument("name", choices=("udm", "pan", "mkd", "stable"))
    experiment.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("GREYZONE_DATA"),
        metavar="PATH",
        help="a cohort table, an .npz for pan, or the folder of public data; default: $GREYZONE_DATA",
    )
    experiment.add_argument("--out", type=Path, metavar="DIR", help="default: experiments/NAME in the workspace")
    experiment.add_argument(
        "--seeds", type=int, choices=range(1, 21), metavar="N", help="default: 3, or 1 with --quick"
    )
    experiment.add_argument("--backbone", choices=("compact", "paper"), default="compact")
    experiment.add_argument("--quick", action="store_true", help="a few steps, to show that it runs")
    command("doctor", "Show versions, the device and OpenGL.")
    return parser.parse_args(arguments)


def _point(text: str) -> Point:
    try:
        x, y, z = map(float, text.split(","))
    except ValueError:
        x = y = z = math.nan
    if not math.isfinite(x + y + z):
        raise argparse.ArgumentTypeError(f'"{text}" is not three numbers, such as -47.5,30,-169')
    return x, y, z


def _between(low: float, high: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not low <= float(text) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not between {low} and {high}")
        return float(text)

    return number
