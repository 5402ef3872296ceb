"""The demo and the self-test without a display, in a real window that is drawn off screen."""

import sys
import time
from pathlib import Path

from PySide6.QtWidgets import QApplication

from greyzone.domain.calls import Strategy
from greyzone.domain.errors import Refusal
from greyzone.domain.records import Verdict
from greyzone.usecases import signing
from greyzone_app.screens.window import MainWindow
from greyzone_app.windows import application, demo_window

_PATIENCE_S = 300


def demo(screenshot: Path) -> int:
    application()
    with demo_window() as window:
        _settle(window)
        if not window.grab().save(str(screenshot)):
            raise Refusal(f"Cannot write {screenshot.absolute()}.")
        print(f"There is no display, so the demo ran off screen. Its screenshot is {screenshot.absolute()}")
        for study in window.state.worklist.rows:
            window.state.open(study)
            _settle(window)
            review = window.state.review
            print(
                f"{study.name}, {study.date}: {study.description}. "
                f"{review.snapshot.exams[study.study_id].category.caption}"
            )
            for finding in review.chart.findings_in(study.study_id):
                found = review.assessment(finding)
                facts = (found.location, found.size, f"called {review.flag(finding)}", found.category.caption)
                print(f"  {review.task.wording.finding} {finding.number}: {', '.join(filter(None, facts))}")
    return 0


def self_test() -> int:
    application()
    with demo_window() as window:
        _settle(window)
        finding = window.state.review.selected
        if finding is None or finding.score is None:
            raise Refusal("Self-test failed: the demo has no scored finding.")
        window.commands[Verdict.UNSURE].trigger()
        _settle(window)
        stored = window.state.context.desk.chart(window.state.review.chart.patient.id)
        if [f.label.verdict for f in stored.findings if f.label] != [Verdict.UNSURE]:
            raise Refusal("Self-test failed: the label was not stored.")
        if unscored := [row.name for row in window.state.worklist.rows if not row.findings]:
            raise Refusal(f"Self-test failed: nothing was outlined in {unscored[0]}.")
        desk = window.state.context.desk
        if not signing.pdf_of(desk, signing.draft(desk, finding.study_id, Strategy.SENSITIVE).shown).startswith(
            b"%PDF"
        ):
            raise Refusal("Self-test failed: no report was written.")
    print("Self-test passed.")
    return 0


def _settle(window: MainWindow) -> None:
    """Runs the window until it has nothing left to do, and fails on anything that it would have warned of."""
    context, deadline = window.state.context, time.monotonic() + _PATIENCE_S
    problems: list[object] = []
    sys.excepthook = lambda _, error, __: problems.append(error)
    for signal in (context.crashed, context.warned):
        signal.connect(problems.append)
    while not problems and not context.idle:
        time.sleep(0.005)
        QApplication.processEvents()
        if time.monotonic() > deadline:
            problems.append("it took too long")
    sys.excepthook = sys.__excepthook__
    if problems:
        raise Refusal(f"The demo failed: {problems[0]!r}")
