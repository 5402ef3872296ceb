"""Writes an experiment's figures as CSV, Markdown and plots."""

import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, fields
from itertools import groupby
from pathlib import Path

from matplotlib.figure import Figure as Plot

from greyzone.cohorts.cells import csv_bytes
from greyzone.domain.files import write_atomically
from greyzone.experiments.design import Comparison, Settings
from greyzone.experiments.figures import Figure
from greyzone.training.bundled.publishing import table

_KEY = (
    "Figures are percentages: the mean over seeds 0 to {last}, with a 95% interval from a bootstrap over patients. "
    "A gain is paired, and is marked * where its interval leaves out zero."
)
_QUICK = "**This is a quick run: a few steps on a few cases. Its figures mean nothing.**"


def write_results(
    name: str, settings: Settings, results: Sequence[tuple[Comparison, list[Figure]]], folder: Path
) -> list[Path]:
    rows: list[Iterable[object]] = [[field.name for field in fields(Figure)]]
    page = [f"# Experiment: {name}", *[_QUICK] * settings.quick, _KEY.format(last=settings.seeds - 1)]
    files = {}
    for comparison, figures in results:
        rows += [map(_cell, astuple(figure)) for figure in figures]
        picture = f"{comparison.name}.png"
        page += [f"## {comparison.title}", comparison.protocol, _table(comparison, figures), f"![]({picture})"]
        files[picture] = _plot(comparison, figures)
    files = {"results.csv": csv_bytes(rows), "results.md": ("\n\n".join(page) + "\n").encode(), **files}
    for file, content in files.items():
        write_atomically(folder / file, content)
    return [folder / file for file in files]


def _cell(value: object) -> object:
    if isinstance(value, float):
        return round(value, 2) if math.isfinite(value) else ""
    return value


def _table(comparison: Comparison, figures: list[Figure]) -> str:
    def shown(figure: Figure) -> str:
        ours = f"{figure.value:.1f} ({figure.low:.1f}–{figure.high:.1f})" if math.isfinite(figure.value) else "–"
        return ours if figure.paper is None else f"{ours}; paper {figure.paper:.1f}"

    rows = []
    for names, group in groupby(figures, lambda figure: (figure.setting, figure.method)):
        lead, *others = group
        clear = "*" * (lead.gain_low > 0 or lead.gain_high < 0)
        gain = f"{lead.gain:+.1f} ({lead.gain_low:+.1f} to {lead.gain_high:+.1f}){clear}"
        method = ": ".join(filter(None, names)).replace("|", r"\|").replace("<", r"\<")
        rows.append((method, *map(shown, (lead, *others)), "" if lead.method == comparison.reference else gain))
    return table(("Method", *comparison.measures, f"Gain in {figures[0].measure} over {comparison.reference}"), rows)


def _plot(comparison: Comparison, figures: list[Figure]) -> bytes:
    lead = [figure for figure in figures if figure.measure == figures[0].measure]
    settings = list(dict.fromkeys(figure.setting for figure in lead))
    plot = Plot((3.5 + 2.2 * len(settings), 1.8 + 0.3 * len(lead) / len(settings)), dpi=120, layout="constrained")
    panels = plot.subplots(1, len(settings), sharex=True, sharey=True, squeeze=False)[0]
    for panel, setting in zip(panels, settings, strict=True):
        own = [figure for figure in lead if figure.setting == setting]
        methods = [figure.method for figure in own]
        panel.hlines(methods, [figure.low for figure in own], [figure.high for figure in own])
        panel.plot([figure.value for figure in own], methods, "o", label="Greyzone, with its 95% interval")
        if any(figure.paper for figure in lead):
            panel.plot([figure.paper or math.nan for figure in own], methods, "x", label="The paper")
        panel.set_title(setting, fontsize="medium", parse_math=False)
        panel.set_xlabel(f"{lead[0].measure}, %")
        panel.grid(axis="x", alpha=0.3)
    panels[0].invert_yaxis()
    plot.suptitle(comparison.title, parse_math=False)
    plot.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    picture = io.BytesIO()
    plot.savefig(picture, format="png")
    return picture.getvalue()
