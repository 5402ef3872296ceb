"""Large inputs through the window, with the longest time for which it could not answer."""

import gc
import time
from contextlib import contextmanager
from functools import partial

import numpy as np
import psutil
from PySide6.QtCore import QEvent, QTimer
from PySide6.QtWidgets import QApplication, QDialog
from scans import SCRATCH, chest_300, chest_of
from timing import duration, in_new_process, once, peak_bytes

from greyzone.domain.marks import Mark
from greyzone.domain.records import Verdict
from greyzone.imaging.volume_files import write_nifti
from greyzone.usecases import signing
from greyzone.usecases.desk import Desk
from greyzone.usecases.intake import import_paths
from greyzone_app.windows import application, window_on
from support import DATA
from support.dicom import noise, write_series
from support.workspaces import import_table, strict_brain_table


class Watched:
    """Times a step until the window is idle again, and notes the longest gap between two ticks of a 1 ms timer."""

    def __init__(self, window):
        self.window, self.state, self.pauses = window, window.state, {}

    def __call__(self, name, step):
        ticks, timer = [time.perf_counter()], QTimer(interval=1)
        timer.timeout.connect(lambda: ticks.append(time.perf_counter()))
        timer.start()
        step()
        for _ in range(2):
            while not self.state.context.idle:
                time.sleep(0.001)
                QApplication.processEvents()
            QApplication.processEvents()
        ticks.append(time.perf_counter())
        self.pauses[name] = max(self.pauses.get(name, 0), np.diff(ticks).max())
        return ticks[-1] - ticks[0]

    def row(self, name, step):
        return name, duration(self(name, step)), ""

    def command(self, *keys):
        for key in keys:
            self(f"“{self.window.commands[key].text()}”", self.window.commands[key].trigger)
        for dialog in self.window.findChildren(QDialog):
            dialog.close()

    def worst(self):
        name = max(self.pauses, key=self.pauses.get)
        return (
            f"The window's longest pause in {len(self.pauses)} kinds of step",
            duration(self.pauses[name]),
            f"in: {name}",
        )


@contextmanager
def _watched(name):
    application()
    with window_on(SCRATCH / name) as window:
        (watch := Watched(window))("", lambda: None)
        yield watch


def _apart(benchmark):
    """In a new process, so that loading torch counts too."""
    return in_new_process(_listed, benchmark)


def _listed(benchmark):
    return list(benchmark())


def large_scans():
    return _apart(_large_scans)


def _large_scans():
    chest, head = chest_of(1000), in_new_process(_fine_head, SCRATCH / "head.nii.gz")
    with _watched("large") as watch:
        state = watch.state
        yield watch.row("Import a 1,000-slice CT", lambda: state.intake.add([chest]))
        yield watch.row("Open it, and load the models", lambda: state.open(state.worklist.rows[0]))
        mark = Mark((-47.51, -30.35, -169.0))
        yield watch.row("Outline and call a nodule in it", lambda: state.editor.mark(state.review.visits[0], mark))
        watch.command("three_planes", "slab", "Next slice", "slab", "three_d", "three_d", "positive", "undo", "report")
        watch.command("worklist")
        yield watch.row("Import, outline and call a 0.7 mm head", lambda: state.intake.add([head]))
        yield watch.row("Open it", lambda: state.open(next(row for row in state.worklist.rows if row.task == "brain")))
        watch.command("accept", "pacs", "shortcuts", "models")
        yield watch.worst()


def _fine_head(path):
    from greyzone import Geometry, Volume, load_volume
    from greyzone.imaging.resampling import resample

    head = load_volume(DATA / "brain-heads" / "aomic-0001.nii.gz")
    grid = head.geometry
    fine = Geometry.centred(np.divide(grid.shape, 0.7).astype(int), grid.centre_lps_mm, grid.steps_lps_mm * 0.7)
    write_nifti(Volume(resample(head.voxels, grid, fine), fine), path)
    return path


def many_nodules():
    from greyzone.tasks.lung import phantom

    places = [(x, y, z) for x in (-85, 85) for y in (-30, -12, 6, 24, 42) for z in (-30, -12, 6, 24, 42)]
    write_nifti(phantom.chest([phantom.PhantomNodule(place, 7) for place in places]), scan := SCRATCH / "fifty.nii.gz")
    with _watched("fifty") as watch:
        state = watch.state
        watch("Import", lambda: state.intake.add([scan]))
        watch("Open", lambda: state.open(state.worklist.rows[0]))
        mark = partial(state.editor.mark, state.review.visits[0])
        taken = [watch("Mark", partial(mark, Mark(place, insist=True))) for place in places]
        yield f"Mark nodule {len(state.review.chart.findings)} of a synthetic chest", duration(taken[-1]), ""
        yield watch.row("Label one of them", lambda: state.label(Verdict.UNSURE))
        watch.command("next", "strategy", "three_planes", "Next slice", "three_d", "three_d", "report")
        draft = signing.draft(state.context.desk, 1, state.context.preferences.strategy)
        yield watch.row("Write their PDF", lambda: state.reporting.save_pdf(draft, SCRATCH / "fifty.pdf"))
        yield watch.worst()


def many_studies():
    with Desk(SCRATCH / "many") as desk:
        table = strict_brain_table(SCRATCH / "synthetic.csv", 3000, 7000)
        yield (
            "Import a table of 10,000 synthetic heads",
            duration(once(lambda: import_table(desk, table, "brain"))[0]),
            "",
        )
    application()
    start = time.perf_counter()
    with _watched("many") as watch:
        yield "Open the window on their 10,000 studies", duration(time.perf_counter() - start), ""
        state = watch.state
        yield watch.row("Search them", lambda: state.worklist.set_search("synthetic-1"))
        watch("Clear the search", lambda: state.worklist.set_search(""))
        yield watch.row("Filter them", lambda: state.worklist.set_filter("Not reviewed"))
        watch("Sort", lambda: state.worklist.set_sort(3, True))
        yield watch.row("Show Retrain's plan for them", watch.window.show_models)
        yield watch.row("Order them for labelling", watch.window.start_labelling)
        watch.command("positive", "skip", "worklist", "strategy", "audit")
        yield watch.row("Export them", lambda: state.housekeeping.export("brain", SCRATCH / "export"))
        yield watch.row("Back them up", lambda: state.housekeeping.back_up(SCRATCH / "backup.zip"))
        yield watch.row("Remove one", lambda: state.remove_patient(state.worklist.rows[0]))
        yield watch.worst()


def importing():
    voxels = noise((40, 256, 256))
    for number in range(100):
        voxels[0, 0, 0] = number
        uids = {"StudyInstanceUID": f"1.{number}", "SeriesInstanceUID": f"1.{number}.1", "PatientID": f"P{number}"}
        write_series(SCRATCH / "studies" / ("first" if number < 10 else "rest") / str(number), voxels, **uids)
    for count, folder in ((10, SCRATCH / "studies" / "first"), (100, SCRATCH / "studies")):
        taken_s, peak = in_new_process(_import, folder)
        yield f"Import {count} synthetic studies of 40 slices", f"{duration(taken_s)}, {peak / 1e6:.0f} MB at peak", ""


def _import(folder):
    with Desk(SCRATCH / "importing") as desk:
        return once(lambda: import_paths(desk, [folder], None))[0], peak_bytes()


def leaks():
    return _apart(_leaks)


def _leaks():
    with _watched("leaks") as watch:
        state, held = watch.state, []
        watch("Import", lambda: state.intake.add([chest_300(), DATA / "lidc-scans" / "LIDC-IDRI-0001"]))
        for turn in range(55):
            watch("Open", partial(state.open, state.worklist.rows[turn % 2]))
            watch.command("three_planes", "worklist")
            QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)  # As a running event loop would.
            gc.collect()
            held.append(psutil.Process().memory_info().rss / 1e6)
        yield "Memory before and after opening and closing a study 50 times", f"{held[4]:.0f} MB, {held[-1]:.0f} MB", ""


def kills():
    from support.killing import survive_kills

    counts = survive_kills(SCRATCH, 200)
    during = f"during import {counts['import']}, labelling {counts['label']}, promotion {counts['promotion']}"
    yield "200 kills at random moments", f"none of {counts['labelled']:,} acknowledged labels lost", during
