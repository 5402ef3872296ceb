"""What the reader waits for, in a real window of 1366 × 768 that is drawn off screen."""

import time
from itertools import cycle

import psutil
import pyqtgraph
from PySide6.QtWidgets import QApplication
from scans import NODULE_LPS_MM, SCRATCH, chest_300
from timing import against, duration, in_new_process, once, peak_bytes, seconds

from greyzone.domain.marks import Mark
from greyzone.domain.worklist import WorklistRow
from greyzone.tasks.registry import TASKS
from greyzone.usecases import analysis
from greyzone_app.windows import application, window_on


def _settle(window, done=None):
    while not (done() if done else window.state.context.idle):
        time.sleep(0.001)
        QApplication.processEvents()
    QApplication.processEvents()


def _frame_s(step, frames=120):
    """The mean, so that a slow frame counts."""

    def draw():
        for _ in range(frames):
            step()
            QApplication.processEvents()

    return seconds(draw, 7) / frames


def review():
    application()
    folders = chest_300(), chest_300("19990101")
    with window_on(SCRATCH / "review") as window:
        state = window.state
        state.intake.add(folders[:1])
        _settle(window)
        state.open(state.worklist.rows[0])
        _settle(window)
        visit, steps = state.review.visits[0], cycle([1] * 60 + [-1] * 60)
        peer, places = pyqtgraph.ImageView(), cycle(range(90, 210))
        peer.resize(window.review.panes.size())
        peer.setImage(visit.volume.voxels, levels=(-1350, 150))
        peer.show()
        for smooth, how in ((False, "unsmoothed, as the peer does"), (True, "smoothed, the default")):
            state.viewport.set(smooth=smooth)
            ours_s = _frame_s(lambda: state.viewport.scroll(visit, 0, next(steps)))
            peer_s = _frame_s(lambda: peer.setCurrentIndex(next(places)))
            yield against(f"Draw a slice with its captions, {how}", ours_s, "pyqtgraph's ImageView", peer_s)
        peer.close()

        def click():
            state.editor.mark(visit, Mark(NODULE_LPS_MM), hold_s=0.33)
            _settle(window, lambda: state.review.selected)

        yield "The first click to its call, with the wait for a double click", duration(once(click)[0]), ""

        state.intake.add(folders[1:])
        _settle(window)
        state.open(next(row for row in state.worklist.rows if row.findings))
        state.viewport.set(three_planes=True)
        _settle(window)
        visit = state.review.visits[0]
        frame_s = _frame_s(lambda: state.viewport.scroll(visit, 0, next(steps)))
        yield "Linked scrolling of two 300-slice studies in six panes", f"{1 / frame_s:.0f} frames a second", ""


def switch():
    application()
    with window_on(SCRATCH / "switch") as window:
        _settle(window)
        flags = cycle([("positive", "unsure", 1), ("unsure", "unsure", 0), ("negative", "negative", 0)])
        rows = [
            WorklistRow(
                k, k, f"Synthetic {k}", str(k), "", "", "lung", False, False, 1, moves, first, second, "", 0, ""
            )
            for k, (first, second, moves) in zip(range(10_000), flags, strict=False)
        ]
        window.state.worklist.take(rows)
        yield (
            "Switch the strategy of 10,000 findings, and redraw",
            duration(_frame_s(window.state.switch_strategy, 10)),
            "",
        )


def memory():
    needed_gb = in_new_process(peak_beyond_libraries_gb, chest_300())
    yield "Import, open and mark a 300-slice study", f"{needed_gb:.2f} GB beyond the libraries", ""


def peak_beyond_libraries_gb(folder):
    application()
    analysis.warm_up(SCRATCH, TASKS["lung"])
    libraries = psutil.Process().memory_info().rss
    with window_on(SCRATCH / "memory") as window:
        state = window.state
        for step in (
            lambda: state.intake.add([folder]),
            lambda: state.open(state.worklist.rows[0]),
            lambda: state.viewport.set(three_planes=True),
            lambda: state.editor.mark(state.review.visits[0], Mark(NODULE_LPS_MM)),
        ):
            step()
            _settle(window)
    return (peak_bytes() - libraries) / 1e9
