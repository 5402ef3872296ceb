"""Cohort tables: one checked record for each row."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from greyzone.cohorts import cells
from greyzone.domain.calls import Call
from greyzone.domain.errors import Refusal
from greyzone.domain.marks import Point

Value = TypeVar("Value")

_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M"}
_SOURCES = {"opinion": "opinion", "outcome": "outcome"}
_SPLITS = {"train": "train", "training": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}
_UNKNOWN = ("", "na", "n/a", "nan", "null", "#n/a")
_OLDEST_YEARS = 125
_COLUMNS = ("id", "patient", "image", "mask", "x", "y", "z", "label", "label_source", "site", "split", "age", "sex")


@dataclass(frozen=True, slots=True)
class Row:
    line: int
    id: str
    patient: str
    image: Path | None
    mask: Path | None
    point_lps_mm: Point | None
    facts: Mapping[str, float]
    """The task's own numeric columns, which may stand in for an image."""
    label: Call | None
    label_source: str
    site: str
    split: str
    age_years: float | None
    sex: str
    date: str
    lesion: str
    extra: Mapping[str, str]
    """Kept for training recipes. Never a model's input."""


def is_table(path: Path) -> bool:
    return path.suffix.lower() in cells.TABLE_SUFFIXES and not path.is_dir()


def read_table(path: Path, label_words: Mapping[str, Call], fact_columns: tuple[str, ...] = ()) -> list[Row]:
    """Raises a Refusal that names the row and the cause, rather than guess at any cell."""
    try:
        texts = cells.read_rows(path, required=("id", "patient"))
        if not texts:
            raise Refusal("it has a header but no rows")
        parser = _RowParser(path, list(texts.values()), label_words, fact_columns)
        rows = [parser.parse(line, text) for line, text in texts.items()]
        _check_together(rows)
    except Refusal as error:
        raise Refusal(f"Cannot read the table {path}: {error}.") from error
    return rows


class _RowParser:
    def __init__(
        self, path: Path, texts: list[dict[str, str]], label_words: Mapping[str, Call], fact_columns: tuple[str, ...]
    ) -> None:
        self._folder = path.absolute().parent
        self._fact_columns = fact_columns
        self._labels = {call.word: call for call in Call} | {word.lower(): call for word, call in label_words.items()}
        numeric = ("x", "y", "z", "age", *fact_columns)
        self._marks = cells.decimal_marks(text.get(column, "") for text in texts for column in numeric)
        self._day_first = cells.day_comes_first(text.get("date", "") for text in texts)

    def parse(self, line: int, text: dict[str, str]) -> Row:
        def value(column: str, convert: Callable[[str], Value], blanks: tuple[str, ...] = _UNKNOWN) -> Value | None:
            cell = text.get(column, "")
            try:
                return None if cell.lower() in blanks else convert(cell)
            except ValueError as error:
                raise Refusal(f'row {line}: {column} "{cell}" {error}') from error

        def together(columns: tuple[str, ...]) -> dict[str, float]:
            given = {column: number for column in columns if (number := value(column, self._number)) is not None}
            if 0 < len(given) < len(columns):
                raise Refusal(f"row {line} needs all of {', '.join(columns)}, or none of them")
            return given

        if not text["id"] or not text["patient"]:
            raise Refusal(f"row {line} has no {'patient' if text['id'] else 'id'}")
        image, facts, point = value("image", self._path), together(self._fact_columns), together(("x", "y", "z"))
        if image is None and not facts:
            instead = f", nor {', '.join(self._fact_columns)}" if self._fact_columns else ""
            raise Refusal(f"row {line} has no image{instead}")
        known = (*_COLUMNS, "date", "lesion", *self._fact_columns)
        return Row(
            line=line,
            id=text["id"],
            patient=text["patient"],
            image=image,
            mask=value("mask", self._path),
            point_lps_mm=(point["x"], point["y"], point["z"]) if point else None,
            facts=facts,
            label=value("label", _one_of(self._labels), blanks=("",)),
            label_source=value("label_source", _one_of(_SOURCES)) or "opinion",
            site=text.get("site", ""),
            split=value("split", _one_of(_SPLITS)) or "",
            age_years=value("age", self._age),
            sex=value("sex", _one_of(_SEXES)) or "",
            date=value("date", lambda cell: cells.parse_date(cell, self._day_first).isoformat()) or "",
            lesion=text.get("lesion", ""),
            extra={column: cell for column, cell in text.items() if column not in known and cell},
        )

    def _number(self, cell: str) -> float:
        return cells.parse_number(cell, self._marks)

    def _age(self, cell: str) -> float:
        if not 0 < (years := self._number(cell)) < _OLDEST_YEARS:
            raise ValueError("is not an age in years")
        return years

    def _path(self, cell: str) -> Path:
        return self._folder / cell.replace("\\", "/")


def _one_of(choices: Mapping[str, Value]) -> Callable[[str], Value]:
    def choose(cell: str) -> Value:
        if cell.lower() not in choices:
            raise ValueError(f"is not one of {', '.join(choices)}, or blank")
        return choices[cell.lower()]

    return choose


def _check_together(rows: list[Row]) -> None:
    by_id: dict[str, Row] = {}
    stated: dict[tuple[str, str], tuple[int, str]] = {}
    for row in rows:
        if (first := by_id.setdefault(row.id, row)) is not row:
            raise Refusal(f'rows {first.line} and {row.line} have the same id, "{row.id}"')
        for fault, value in (("is in two splits", row.split), ("has two sexes", row.sex)):
            line, before = stated.setdefault((row.patient, fault), (row.line, value)) if value else (0, "")
            if before != value:
                raise Refusal(f'patient "{row.patient}" {fault}: {before} in row {line} and {value} in row {row.line}')
