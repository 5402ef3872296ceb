"""What a command has to say."""

import sys
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from greyzone.domain.scans import Skipped

if TYPE_CHECKING:
    from greyzone.usecases.importing import ImportReport

_SKIPPED_LINES = 20


@dataclass(frozen=True)
class Outcome:
    fields: dict[str, Any]
    lines: list[str]
    refusal: str = ""


def show_progress(done: int, total: int, item: str) -> None:
    if total and done % max(1, total // 50) == 0:
        print(f"{min(done + 1, total)} of {total}: {item}", file=sys.stderr)


def skipped_lines(skipped: list[Skipped]) -> list[str]:
    lines = [f"Set aside {item.path}: {item.reason}" for item in skipped[:_SKIPPED_LINES]]
    return lines + [f"… and {len(skipped) - len(lines)} more; --json lists them all."] * (len(skipped) > len(lines))


def import_outcome(report: "ImportReport") -> Outcome:
    fields = {
        "imported": report.imported,
        "already_present": report.already_present,
        "skipped": [asdict(item) for item in report.skipped],
        "notices": report.notices,
    }
    lines = [f"Imported {report.imported}; {report.already_present} already present.", *report.notices]
    if report.imported or report.already_present:
        return Outcome(fields, lines + skipped_lines(report.skipped))
    return Outcome(
        fields, [], "\n".join(["Nothing was imported.", *(skipped_lines(report.skipped) or ["There are no files."])])
    )
