"""Writes the model card that a person reads."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from greyzone.domain.calls import Strategy
from greyzone.domain.files import write_atomically


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (header, ["---"] * len(header), *rows))


def percent(fractions: Iterable[float]) -> str:
    return " / ".join(f"{100 * fraction:.1f}" for fraction in fractions)


def strategy_table(by_model: Mapping[str, Mapping[str, Any]]) -> str:
    """From `evaluation.cross_validated`. Triples are negative / unsure / positive."""
    rows = [
        (name, strategy, percent([of["f"]]), percent([of["f1"]]), percent(of["recalls"]), percent(of["precisions"]),
         f"{of['confusion'][2][0]} of {sum(of['confusion'][2])}")
        for name, measured in by_model.items()
        for strategy in Strategy
        for of in [measured["strategies"][strategy]]
    ]  # fmt: skip
    header = ("Model", "Strategy", "Its F", "F1", "Recall (−/?/+)", "Precision (−/?/+)", "Positives called negative")
    return table(header, rows)


def write_model_card(folder: Path, title: str, sections: Mapping[str, str]) -> None:
    rebuild = f"`python -m greyzone.training.bundled {folder.name} --data DIR` rebuilds the weights and this card."
    parts = [f"# {title}", f"For research; not a medical device. {rebuild}"]
    parts += [f"## {heading}\n\n{text.strip()}" for heading, text in sections.items()]
    write_atomically(folder / "MODEL_CARD.md", ("\n\n".join(parts) + "\n").encode())
