"""Every command, declared once: its menu, caption, key, effect, and when it is available or ticked."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

from greyzone.domain.records import LabelKind, Verdict
from greyzone.imaging.geometry import PLANES
from greyzone.tasks.registry import TASKS
from greyzone_app.screens.actions import Command
from greyzone_app.screens.study_commands import StudyCommands
from greyzone_app.screens.workspace_commands import WorkspaceCommands
from greyzone_app.state.app import AppState
from greyzone_app.state.viewport import Tool


class Navigation(Protocol):
    def show_worklist(self) -> None: ...
    def show_models(self) -> None: ...
    def start_labelling(self, *, positives_only: bool = False) -> None: ...
    def show_shortcuts(self) -> None: ...
    def close(self) -> bool: ...


def commands(
    state: AppState, window: Navigation, study: StudyCommands, workspace: WorkspaceCommands
) -> Iterator[Command]:
    review, viewport, editor, preferences = state.review, state.viewport, state.editor, state.context.preferences

    def reviewing() -> bool:
        return review.is_open

    def selected() -> bool:
        return review.selected is not None

    def marking() -> bool:
        return review.is_open and review.task.needs_mark

    def labellable(verdict: Verdict) -> bool:
        return selected() and (verdict is Verdict.POSITIVE or not (review.blind and state.labelling.positives_only))

    def comparing() -> bool:
        return len(review.visits) > 1

    def toggle(name: str, text: str, shortcut: str, brief: str, available: Callable[[], bool] = reviewing) -> Command:
        def ticked() -> bool:
            return getattr(viewport, name)

        return Command(
            name, "View", text, shortcut, lambda: viewport.set(**{name: not ticked()}), available, ticked, brief
        )

    def choice(
        key: str, menu: str, shortcut: str, name: str, value: object, available: Callable[[], bool] = reviewing
    ) -> Command:
        return Command(
            key,
            menu,
            key,
            shortcut,
            lambda: viewport.set(**{name: value}),
            available,
            lambda: getattr(viewport, name) == value,
        )

    yield from _file_commands(window, workspace)
    yield Command("worklist", "Study", "Worklist", "W", window.show_worklist)
    yield Command("labelling", "Learn", "Label the most useful cases", "Ctrl+K", window.start_labelling, brief="Label")
    yield Command(
        "positives", "Learn", "Label positives only", "", partial(window.start_labelling, positives_only=True)
    )
    yield Command(
        "skip",
        "Learn",
        "Skip this case",
        "K",
        state.labelling.skip,
        lambda: review.is_open and review.blind,
        brief="Skip (K)",
    )
    yield Command("models", "Learn", "Retrain, and model versions", "Ctrl+M", window.show_models, brief="Models")
    yield Command(
        "finish",
        "Study",
        "Done and next",
        "D",
        editor.finish,
        lambda: review.is_open and not review.blind,
        brief="Done and next (D)",
    )
    yield Command("clear", "Study", "Nothing to mark", "0", editor.state_clear, marking, brief="No nodules (0)")
    yield from _study_commands(state, study)

    yield Command("undo", "Finding", "Undo", "Ctrl+Z", state.undo, reviewing)
    for verdict, key in zip(Verdict, ("N", "U", "P", "X", "Shift+X"), strict=True):
        brief = f"{verdict.capitalize()} ({key})"
        yield Command(
            verdict,
            "Finding",
            f"Label as {verdict}",
            key,
            partial(state.label, verdict),
            partial(labellable, verdict),
            brief=brief,
        )
    for verdict in (Verdict.NEGATIVE, Verdict.POSITIVE):
        record = partial(editor.label, verdict, LabelKind.OUTCOME)
        yield Command(
            f"outcome {verdict}", "Finding/Pathology or follow-up outcome", verdict.capitalize(), "", record, selected
        )
    yield Command(
        "confirm",
        "Finding",
        "Confirm the proposals",
        "F",
        editor.confirm_proposals,
        selected,
        brief="Confirm proposals (F)",
    )
    yield Command("accept", "Finding", "Accept what is provisional", "A", editor.accept, selected, brief="Accept (A)")
    yield Command("insist", "Finding", "Outline anyway", "I", editor.insist, marking, brief="Outline anyway (I)")
    yield Command("delete", "Finding", "Delete", "Del", editor.delete, selected)
    yield Command("next", "Finding", "Next finding", ".", partial(review.select_next, 1), reviewing)
    yield Command("previous", "Finding", "Previous finding", ",", partial(review.select_next, -1), reviewing)

    for tool in Tool:
        yield choice(tool, "Tools", tool[0], "tool", tool, marking if tool is Tool.OUTLINE else reviewing)
    yield Command("mark", "Tools", "Outline at the crosshair", "Shift+O", state.mark_at_crosshair, marking)
    yield Command("larger", "Tools", "Larger brush", "]", partial(viewport.resize_brush, 1.25), reviewing)
    yield Command("smaller", "Tools", "Smaller brush", "[", partial(viewport.resize_brush, 0.8), reviewing)

    yield toggle("three_planes", "Three planes", "T", "3 planes")
    yield toggle("three_d", "3D view", "V", "3D")
    yield toggle("slab", "Thick-slab MIP", "M", "MIP")
    yield toggle("show_outlines", "Outlines and crosshair", "H", "")
    yield toggle("smooth", "Smooth the voxels", "G", "")
    yield toggle("linked", "Link the visits", "L", "Link", comparing)
    yield Command(
        "anchor", "View", "Align the visits at their crosshairs", "Ctrl+L", state.align_at_crosshairs, comparing
    )
    yield Command(
        "register",
        "View",
        "Align the visits automatically",
        "",
        partial(editor.align_at_crosshairs, automatic=True),
        comparing,
    )
    for axis, plane in enumerate(PLANES):
        yield choice(plane.capitalize(), "View/Plane", f"F{axis + 2}", "axis", axis)
    for index in range(4):
        yield Command(
            f"preset {index}",
            "View/Window",
            f"Window preset {index + 1}",
            str(index + 1),
            partial(viewport.choose_preset, index),
            reviewing,
        )
    for text, key, slices in (
        ("Next slice", "Up", 1),
        ("Previous slice", "Down", -1),
        ("Ten slices on", "PgUp", 10),
        ("Ten slices back", "PgDown", -10),
    ):
        yield Command(text, "View/Move", text, key, partial(viewport.scroll_active, slices), reviewing)
    for text, key, factor in (("Zoom in", "+", 1.4), ("Zoom out", "-", 1 / 1.4)):
        yield Command(text, "View/Move", text, key, partial(viewport.zoom_at_crosshair, factor), reviewing)
    yield Command("reset", "View", "Reset the view and clear rulers", "Space", viewport.reset, reviewing)

    def hidden() -> bool:
        return preferences.hide_calls

    yield Command("strategy", "Calls", "Switch between sensitive and specific", "S", state.switch_strategy)
    yield Command(
        "hide",
        "Calls",
        "Hide each call until I have labelled",
        "",
        lambda: preferences.set_hide_calls(not hidden()),
        ticked=hidden,
    )
    yield Command("shortcuts", "Help", "Keys and mouse", "F1", window.show_shortcuts)


def _file_commands(window: Navigation, workspace: WorkspaceCommands) -> Iterator[Command]:
    yield Command("folder", "File", "Import a folder…", "Ctrl+O", workspace.import_folder)
    yield Command("files", "File", "Import files…", "Ctrl+Shift+O", workspace.import_files)
    yield Command("pacs", "File", "Find in PACS…", "Ctrl+P", workspace.find_in_pacs)
    for name, task in TASKS.items():
        export = partial(workspace.export, name)
        yield Command(f"export {name}", "File/Export a de-identified cohort", f"{task.wording.title}…", "", export)
    yield Command("backup", "File/Workspace", "Back up…", "", workspace.back_up)
    yield Command("restore", "File/Workspace", "Restore a backup…", "", workspace.restore)
    yield Command("workspace", "File/Workspace", "Open another…", "", workspace.open_workspace)
    yield Command("audit", "File/Workspace", "Audit trail", "", workspace.show_audit_trail)
    yield Command("demo", "File", "Open the demo", "", workspace.open_demo)
    yield Command("reader", "File", "Reader's name…", "", workspace.name_reader)
    yield Command("quit", "File", "Quit", "Ctrl+Q", window.close)


def _study_commands(state: AppState, study: StudyCommands) -> Iterator[Command]:
    on, filing, review = study.on_study, state.filing, state.review
    report = on(lambda row: state.reporting.open(row.study_id))
    yield Command("report", "Study", "Report and sign…", "Ctrl+R", report, lambda: not review.blind, brief="Report")
    yield Command("priors", "Study", "Get the priors from PACS", "Ctrl+Shift+P", on(study.retrieve_priors))
    yield Command("date", "Study", "Correct the date…", "", on(study.correct_date))
    yield Command("name", "Study/Patient", "Correct the name…", "", on(study.correct_name))
    yield Command("id", "Study/Patient", "Correct the ID…", "", on(study.correct_id))
    yield Command("link", "Study/Patient", "Link this study to another patient…", "", on(study.link))
    yield Command("split", "Study/Patient", "Split this study off as a new patient", "", on(filing.split))
    yield Command("unlink", "Study/Patient", "Take back a link or split", "", on(filing.link))
    yield Command("remove", "Study/Patient", "Remove the patient…", "", on(study.remove_patient))
    for name, task in TASKS.items():
        yield Command(f"task {name}", "Study/Read as", task.wording.title, "", on(partial(filing.switch_task, name)))
