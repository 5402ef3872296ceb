"""The model versions of a workspace, and which one is active. A version's folder never changes once it is in place."""

from pathlib import Path

from greyzone.models.cards import CARD_FILE, CallCard, bundled_folder, read_card
from greyzone.workspace.database import DATABASE_FILE, Database

REPORT_FILE = "report.json"
BUNDLED = "bundled"
"""Stands for the bundled model in the history, so that a later release's takes its place."""


def models_folder(workspace: Path) -> Path:
    return workspace / "models"


def folder_of(workspace: Path, task: str, version: str) -> Path:
    return bundled_folder(task, "call") if version == BUNDLED else models_folder(workspace) / version


def history(database: Database, task: str) -> list[str]:
    """The active version last, after each one that rolling back would return to."""
    stack = [BUNDLED]
    for row in database.execute("SELECT version, rollback FROM activations WHERE task = ? ORDER BY id", task):
        stack = stack[:-1] if row["rollback"] else [*stack, row["version"]]
    return stack


def active_folder(workspace: Path, task: str) -> Path:
    """Needs no workspace: without one, the bundled model is active."""
    if not (workspace / DATABASE_FILE).exists():
        return folder_of(workspace, task, BUNDLED)
    database = Database(workspace)
    try:
        return folder_of(workspace, task, history(database, task)[-1])
    finally:
        database.close()


def base_folder(workspace: Path, task: str) -> Path:
    """Every Retrain starts from a bundled or imported model, so that errors do not pile up."""
    active = active_folder(workspace, task)
    if not (base := read_card(active).base):
        return active
    return folder if (folder := folder_of(workspace, task, base)).exists() else folder_of(workspace, task, BUNDLED)


def stored_cards(workspace: Path, task: str) -> list[CallCard]:
    """Newest first."""
    cards = [read_card(path.parent) for path in models_folder(workspace).glob(f"{task}-*/{CARD_FILE}")]
    return sorted(cards, key=lambda card: card.created, reverse=True)


def activate(database: Database, action_id: int, task: str, version: str, *, rollback: bool = False) -> None:
    database.insert("activations", action_id=action_id, task=task, version=version, rollback=rollback, rescored=False)


def awaits_rescoring(database: Database, task: str) -> int | None:
    """The id of the latest activation, where its rescoring has not been finished."""
    row = database.execute(
        "SELECT id, rescored FROM activations WHERE task = ? ORDER BY id DESC LIMIT 1", task
    ).fetchall()
    return row[0]["id"] if row and not row[0]["rescored"] else None


def note_rescored(database: Database, activation_id: int) -> None:
    database.execute("UPDATE activations SET rescored = 1 WHERE id = ?", activation_id)
