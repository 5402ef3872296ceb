"""What a command has to say."""

import sys
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    fields: dict[str, Any]
    lines: list[str]
    refusal: str = ""


def show_progress(done: int, total: int, item: str) -> None:
    if done % max(1, total // 10) == 0:
        print(f"{done + 1} of {total}: {item}", file=sys.stderr)
