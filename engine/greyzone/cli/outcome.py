"""What a command has to say."""

import sys
from dataclasses import dataclass
from typing import Any

from greyzone.domain.scans import Skipped

_SKIPPED_LINES = 20


@dataclass(frozen=True)
class Outcome:
    fields: dict[str, Any]
    lines: list[str]
    refusal: str = ""


def show_progress(done: int, total: int, item: str) -> None:
    if done % max(1, total // 50) == 0:
        print(f"{done + 1} of {total}: {item}", file=sys.stderr)


def skipped_lines(skipped: list[Skipped]) -> list[str]:
    lines = [f"Set aside {item.path}: {item.reason}" for item in skipped[:_SKIPPED_LINES]]
    return lines + [f"… and {len(skipped) - len(lines)} more; --json lists them all."] * (len(skipped) > len(lines))
