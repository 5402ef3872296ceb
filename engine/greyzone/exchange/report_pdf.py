"""A report as a PDF, with its fonts embedded. The same report always gives the same bytes."""

import io
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from matplotlib import get_data_path
from reportlab.lib.colors import HexColor
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.units import inch, mm
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.platypus import Flowable, Image, KeepTogether, PageBreak, Paragraph, SimpleDocTemplate, Spacer, Table

from greyzone.domain.assessment import Line, Section
from greyzone.domain.reports import NOTICE, Report, ReportedFinding
from greyzone.exchange import report_pictures
from greyzone.tasks.sample import Sample
from greyzone_resources import CJK_FONT

_MARGIN, _LABEL_WIDTH, _KEY_IMAGE_WIDTH = 16 * mm, 30 * mm, 56 * mm
_WIDTH = A4[0] - 2 * _MARGIN - 12
_BODY = ParagraphStyle("body", fontName="Plain", fontSize=8.5, leading=11)
_QUIET = ParagraphStyle("quiet", _BODY, textColor=HexColor("#555555"))
_STRONG = ParagraphStyle("strong", _BODY, fontName="Bold")
_SMALL = ParagraphStyle("small", _QUIET, fontSize=7, leading=9)
_SECTION = ParagraphStyle("section", _STRONG, textColor=HexColor("#24456b"), spaceBefore=4)
_HEADING = ParagraphStyle("heading", _SECTION, fontSize=11, leading=14, spaceBefore=10, spaceAfter=3)
_TITLE = ParagraphStyle("title", _STRONG, fontSize=15, leading=19, spaceAfter=6)
_TIGHT = [("VALIGN", (0, 0), (-1, -1), "TOP")] + [
    (f"{side}PADDING", (0, 0), (-1, -1), points) for side, points in (("LEFT", 0), ("TOP", 0.5), ("BOTTOM", 0.5))
]


def report_pdf(reports: Sequence[Report], sample_of: Callable[[int], Sample]) -> bytes:
    """The report, then each addendum on a new page. `sample_of` takes an outline id."""
    _characters()
    patient = " · ".join(line.text for line in reports[-1].header[:2])

    def footer(canvas: Any, document: Any) -> None:
        words = _text(f"{patient} · {reports[-1].study_date} · page {document.page} · {NOTICE}", _SMALL)
        words.drawOn(canvas, _MARGIN + 6, 14 * mm - words.wrap(_WIDTH, _MARGIN)[1])

    story = [part for report in reports for part in (PageBreak(), *_pages(report, sample_of, report is reports[-1]))]
    packed = io.BytesIO()
    margins: dict[str, Any] = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    document = SimpleDocTemplate(packed, pagesize=A4, title=reports[0].title, author="Greyzone", invariant=1, **margins)
    document.build(story[1:], onFirstPage=footer, onLaterPages=footer)
    return packed.getvalue()


def _pages(report: Report, sample_of: Callable[[int], Sample], latest: bool) -> Iterator[Flowable]:
    yield _text(report.heading, _TITLE)
    if not latest:
        yield _text("An addendum follows this.", _STRONG)
    yield _lines(report.header)
    if report.comment:
        yield _text("Correction" if report.number else "Comment", _HEADING)
        yield _text(report.comment)
    yield _text("Impression", _HEADING)
    yield _lines(report.impression)
    for finding in report.findings:
        title, images = _text(finding.title, _HEADING), _key_images(finding, sample_of)
        yield KeepTogether([title, *images, *_section(finding.sections[0])])
        yield from (KeepTogether(_section(section)) for section in finding.sections[1:])
    yield KeepTogether([Spacer(0, 10), _text(report.limits, _QUIET), Spacer(0, 6), _text(report.signature, _STRONG)])


def _key_images(finding: ReportedFinding, sample_of: Callable[[int], Sample]) -> list[Flowable]:
    def picture(png: bytes) -> Image:
        return Image(io.BytesIO(png), _KEY_IMAGE_WIDTH - 6, 2 * _KEY_IMAGE_WIDTH, kind="proportional", hAlign="LEFT")

    samples = [sample_of(key.outline_id) for key in finding.key_images]
    pictures = list(map(picture, report_pictures.key_images(samples, finding.key_images)))
    captions = [_text(key.caption, _SMALL) for key in finding.key_images]
    return (
        [Table([pictures, captions], _KEY_IMAGE_WIDTH, style=_TIGHT, hAlign="LEFT", spaceAfter=3)] if pictures else []
    )


def _section(section: Section) -> list[Flowable]:
    title = [_text(section.title, _SECTION)] if section.title else []
    if not section.plot:
        return [*title, _lines(section.lines)]
    width, height = (side * inch for side in report_pictures.PLOT_INCHES)
    plot = Image(io.BytesIO(report_pictures.plot_picture(section.plot)), width, height)
    return [*title, Table([[_lines(section.lines, _WIDTH - width), plot]], (_WIDTH - width, width), style=_TIGHT)]


def _lines(lines: Iterable[Line], width: float = _WIDTH) -> Table:
    rows = [(_text(line.label, _QUIET), _text(line.text, _STRONG if line.warning else _BODY)) for line in lines]
    return Table(rows, (_LABEL_WIDTH, width - _LABEL_WIDTH), style=_TIGHT, hAlign="LEFT", splitInRow=1)


def _text(text: str, style: ParagraphStyle = _BODY) -> Paragraph:
    """Users' text is never markup. A character that neither font has is written as its code point."""
    western, eastern = _characters()
    runs = []
    for plain, run in groupby(unicodedata.normalize("NFC", text), lambda own: ord(own) in western or own.isspace()):
        words = escape("".join(own if plain or ord(own) in eastern else f"[U+{ord(own):04X}]" for own in run))
        runs.append(words.replace("\n", "<br/>") if plain else f'<font name="Eastern">{words}</font>')
    return Paragraph("".join(runs), style)


@cache
def _characters() -> tuple[frozenset[int], frozenset[int]]:
    """Registers the fonts, and gives the code points of the western and the eastern one."""
    folder = Path(get_data_path(), "fonts", "ttf")
    files = {"Plain": folder / "DejaVuSans.ttf", "Bold": folder / "DejaVuSans-Bold.ttf", "Eastern": CJK_FONT}
    fonts: list[Any] = [TTFont(name, str(path)) for name, path in files.items()]
    for font in fonts:
        pdfmetrics.registerFont(font)
    plain, bold, eastern = (frozenset(font.face.charToGlyph) for font in fonts)
    return plain & bold, eastern
