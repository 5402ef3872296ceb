"""A report as plain text, to paste into dictation."""

from collections.abc import Iterable, Sequence

from greyzone.domain.assessment import Line
from greyzone.domain.reports import NOTICE, Report


def report_text(reports: Sequence[Report]) -> str:
    """The report, then its addenda."""
    return "\n\n".join([*map(_one, reports), NOTICE]) + "\n"


def _one(report: Report) -> str:
    parts = [_block(report.heading.upper(), report.header)]
    if report.comment:
        parts.append(f"{'CORRECTION' if report.number else 'COMMENT'}\n{report.comment}")
    for finding in report.findings:
        blocks = [
            _block(f"{section.title}:" if section.title else "", section.lines, "  ") for section in finding.sections
        ]
        parts.append("\n".join([finding.title.upper(), *blocks]))
    return "\n\n".join([*parts, _block("IMPRESSION", report.impression), report.limits, report.signature])


def _block(title: str, lines: Iterable[Line], indent: str = "") -> str:
    rows = (indent * bool(title) + ": ".join(filter(None, (line.label, line.text))) for line in lines)
    return "\n".join(filter(None, (title, *rows)))
