"""A spreadsheet or delimited file as rows of text, and the numbers and dates in them."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from datetime import date
from pathlib import Path
from xml.etree.ElementTree import ParseError

from greyzone.domain.errors import Refusal

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")
MAX_TABLE_BYTES = 200 * 10**6
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "gb18030"]
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_DAY_AND_MONTH = re.compile(r"(\d{1,2})([./-])(\d{1,2})\2(\d{4})\b.*")
_NAMED_MONTH = re.compile(r"(?:(\d{1,2})[ -]([a-z]{3})[a-z]*|([a-z]{3})[a-z]* (\d{1,2})),?[ -](\d{4})")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR_FIRST = re.compile(r"(\d{4})[./-](\d{1,2})[./-](\d{1,2})(?:[ T].*)?|(\d{4})(\d\d)(\d\d)")


def read_rows(path: Path, required: Collection[str]) -> dict[int, dict[str, str]]:
    """The rows under the header, by line number. Column names are lower case with underscores."""
    try:
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise Refusal(f"it is over the limit of {MAX_TABLE_BYTES // 10**6} MB")
        for grid in _sheets(path) if path.suffix.lower() == ".xlsx" else _delimited(path):
            numbered = enumerate(grid, start=1)
            for _, cells in numbered:
                names = [re.sub(r"[\s-]+", "_", cell.strip().lower()) for cell in cells]
                if set(required) <= set(names):
                    return _under(names, numbered)
    except OSError as error:
        raise Refusal(error.strerror or str(error)) from error
    except (csv.Error, zipfile.BadZipFile, zlib.error, ParseError, KeyError, ValueError) as error:
        raise Refusal(f"the file is damaged ({error})") from error
    raise Refusal(f"no row names the columns {' and '.join(required)}")


def _under(names: list[str], numbered: Iterator[tuple[int, list[str]]]) -> dict[int, dict[str, str]]:
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise Refusal(f"there are two columns named {repeated[0]}")
    rows = {}
    for line, raw in numbered:
        cells = [cell.strip() for cell in raw]
        if any(cells[len(names) :]):
            raise Refusal(f"row {line} has more cells than the header; put quotes around cells with a separator")
        if any(cells):
            padded = cells + [""] * len(names)
            rows[line] = {name: cell for name, cell in zip(names, padded, strict=False) if name}
    return rows


def _delimited(path: Path) -> Iterator[Iterable[list[str]]]:
    from charset_normalizer import from_bytes

    # Accented UTF-8 can rank below its misreading as Chinese, whereas no other text is valid UTF-8 by chance.
    readings = from_bytes(path.read_bytes(), cp_isolation=_ENCODINGS, threshold=1)
    text = min(readings, key=lambda reading: "utf_8" not in reading.could_be_from_charset, default=None)
    if text is None:
        raise Refusal("it is not text in a known encoding; save it as CSV UTF-8")
    for separator in ",;\t|":
        yield csv.reader(io.StringIO(str(text), newline=""), delimiter=separator, skipinitialspace=True)


def _sheets(path: Path) -> Iterator[Iterable[list[str]]]:
    from openpyxl import load_workbook

    with closing(load_workbook(path, read_only=True, data_only=True)) as book:
        for sheet in book:
            yield (["" if cell is None else str(cell) for cell in row] for row in sheet.iter_rows(values_only=True))


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these numbers prove. "1,234" proves nothing: it may be a thousand."""
    proofs = (re.fullmatch(r"[+-]?[\d.,]*([.,])\d+", cell) for cell in cells if not _GROUPED.fullmatch(cell))
    return {proof[1] for proof in proofs if proof and proof[0].count(proof[1]) == 1}


def parse_number(cell: str, marks: Collection[str]) -> float:
    text = re.sub(r"[\s'’]", "", cell).replace("−", "-")
    if _GROUPED.fullmatch(text):
        if len(marks) > 1 or ("," in text and not marks):
            raise ValueError("could be a decimal or a thousand; write it without a thousands separator")
        decimal = next(iter(marks), ".")
        if "." in text and decimal == ",":
            raise ValueError("has a point where other numbers have a decimal comma")
    else:
        decimal = "," if (text.count(",") == 1 and text.rfind(",") > text.rfind(".")) or text.count(".") > 1 else "."
    grouping = "." if decimal == "," else ","
    pattern = rf"[+-]?(\d*|\d{{1,3}}(\{grouping}\d{{3}})+)(\{decimal}\d*)?([eE][+-]?\d{{1,2}})?"
    if not re.fullmatch(pattern, text) or not re.match(r"\D*\d", text):
        raise ValueError("is not a number")
    return float(text.replace(grouping, "").replace(decimal, "."))


def day_comes_first(cells: Iterable[str]) -> bool | None:
    """Whether dates such as 03/04/2024 put the day first, or None where the column does not prove it."""
    proofs = set()
    for match in filter(None, map(_DAY_AND_MONTH.fullmatch, cells)):
        if int(match[1]) > 12 or match[2] == ".":
            proofs.add(True)
        if int(match[3]) > 12:
            proofs.add(False)
    return proofs.pop() if len(proofs) == 1 else None


def parse_date(cell: str, day_first: bool | None) -> date:
    if match := _YEAR_FIRST.fullmatch(cell):
        year, month, day = (int(part) for part in match.groups() if part)
    elif match := _DAY_AND_MONTH.fullmatch(cell):
        first, second, year = int(match[1]), int(match[3]), int(match[4])
        if day_first is None and first != second:
            raise ValueError("could have the day or the month first; write it as YYYY-MM-DD")
        day, month = (first, second) if day_first else (second, first)
    elif (match := _NAMED_MONTH.fullmatch(cell.lower())) and (name := match[2] or match[3]) in _MONTHS:
        year, month, day = int(match[5]), _MONTHS.index(name) + 1, int(match[1] or match[4])
    else:
        raise ValueError("is not a date; write it as YYYY-MM-DD")
    try:
        return date(year, month, day)
    except ValueError:
        raise ValueError("is not a day in the calendar") from None


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode()


def as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula, unless it is a plain number."""
    return f"'{cell}" if re.match(r"[=+@\t\r-]", cell) and not re.fullmatch(r"[+-][\d.,]+", cell) else cell
