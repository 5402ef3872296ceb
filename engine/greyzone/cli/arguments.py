"""The command line's grammar. It imports no numerical library, so that `--help` answers at once."""

import argparse
import math
import os
from argparse import ArgumentParser
from collections.abc import Callable, Sequence
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any

from greyzone.domain.calls import Strategy
from greyzone.domain.marks import Point

_SCAN_HELP = "a DICOM folder, a zip or a volume file"
_STUDY_HELP = "its number in `greyzone studies`"
_PACS_HELP = "Find, retrieve and send by DIMSE or DICOMweb."
Command = Callable[..., ArgumentParser]


class Version(argparse.Action):
    """Looks the version up only when it is asked for, which keeps `--help` quick."""

    def __init__(self, option_strings: Sequence[str], dest: str) -> None:
        super().__init__(option_strings, dest, nargs=0, help="show the version, and exit")

    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"Greyzone {version('greyzone')}")
        parser.exit()


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="greyzone",
        description="A second reader for lung nodules and hippocampal atrophy. For research; not a medical device.",
        epilog="Points are LPS millimetres. Exit 0 is success, 1 a refusal, 2 wrong usage.",
    )
    parser.add_argument("--version", action=Version)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    command = partial(_command, commands)
    _add_analysis(command)
    _add_learning(command)
    _add_exchange(command)
    _add_pacs(
        partial(_command, commands.add_parser("pacs", help=_PACS_HELP).add_subparsers(dest="action", required=True))
    )
    _add_care(command)
    return parser.parse_args(arguments)


def _command(commands: Any, name: str, summary: str, *, task: bool | None = None) -> ArgumentParser:
    own = commands.add_parser(name, help=summary, description=summary)
    own.set_defaults(wrong_usage=own.error)
    own.add_argument("--workspace", type=Path, metavar="DIR", help="default: Greyzone in your data directory")
    own.add_argument("--json", action="store_true", help="print one JSON object")
    if task is not None:
        own.add_argument("--task", required=task, help="lung or brain")
    return own


def _add_strategy(own: ArgumentParser) -> None:
    own.add_argument("--strategy", type=Strategy, choices=list(Strategy), default=Strategy.SENSITIVE)


def _add_analysis(command: Command) -> None:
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
        _add_strategy(own)


def _add_learning(command: Command) -> None:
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


def _add_exchange(command: Command) -> None:
    command("studies", "List the workspace's studies, with their numbers.")
    report = command("report", "Show, sign or save a study's report.")
    report.add_argument("study", type=int, metavar="STUDY", help=_STUDY_HELP)
    report.add_argument("--sign", type=_name, metavar="NAME", help="sign it; a second time, sign an addendum")
    report.add_argument("--comment", default="", metavar="TEXT", help="your own words; an addendum needs them")
    report.add_argument("--pdf", type=Path, metavar="OUT.pdf")
    report.add_argument("--dicom", type=Path, metavar="DIR", help="write a signed report as SEG and SR")
    _add_strategy(report)

    export = command("export", "Write findings as a de-identified cohort table, with crops and masks.", task=True)
    export.add_argument("out", type=Path, metavar="DIR", help="a new or empty folder")
    export.add_argument("--identified", action="store_true", help="keep names, ids, dates and sites")


def _add_pacs(action: Command) -> None:
    action("list", "List the archives.")
    add = action("add", "Add an archive, or change one.")
    remove = action("remove", "Forget an archive and its password.")
    find = action("find", "Search for studies.")
    retrieve = action("retrieve", "Retrieve and import studies.")
    send = action("send", "Send a signed report as SEG and SR.")
    for own in (add, remove, find, retrieve, send):
        own.add_argument("archive", metavar="ARCHIVE", help="its name")
    add.add_argument("address", metavar="ADDRESS", help="dicom://TITLE@host:port, dicoms://… or https://host/dicom-web")
    add.add_argument("--user", default="", help="the password is asked for, or read from standard input")
    add.add_argument("--authority", type=Path, metavar="FILE", help="the certificate of your hospital's authority")
    add.add_argument("--our-title", default="GREYZONE", metavar="TITLE")
    add.add_argument("--listen", type=int, metavar="PORT", help="retrieve by C-MOVE, listening on this port meanwhile")
    add.add_argument("--timeout", type=_between(1, 3600), default=30.0, metavar="SECONDS")
    for own in (find, retrieve):
        own.add_argument("--patient", default="", metavar="ID")
    for key in ("--name", "--accession"):
        find.add_argument(key, default="")
    find.add_argument("--since", type=date.fromisoformat, metavar="YYYY-MM-DD")
    retrieve.add_argument("uids", nargs="*", metavar="STUDY_UID")
    send.add_argument("study", type=int, metavar="STUDY", help=_STUDY_HELP)


def _add_care(command: Command) -> None:
    command("backup", "Write the workspace to one file.").add_argument("out", type=Path, metavar="OUT.zip")
    command("restore", "Restore a backup into a new workspace.").add_argument("backup", type=Path, metavar="FILE")
    remove = command("remove", "Remove a study's patient, with everything that is stored of them.")
    remove.add_argument("study", type=int, metavar="STUDY", help=_STUDY_HELP)
    remove.add_argument("--yes", action="store_true", help="without it, only say what would go")
    command("audit", "List who did what, and when.").add_argument("--out", type=Path, metavar="OUT.csv")
    command("doctor", "Show versions, the device and OpenGL.")


def _name(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("a signature needs a name")
    return text.strip()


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
