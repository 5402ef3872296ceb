"""Lists, activates, rolls back, exports and imports model versions."""

import io
import tempfile
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

from greyzone.domain.calls import Strategy
from greyzone.domain.errors import Refusal
from greyzone.domain.files import write_atomically
from greyzone.domain.runs import RunReport
from greyzone.models.cards import CARD_FILE, WEIGHTS_FILE, CallCard, read_card, write_card
from greyzone.tasks.registry import TASKS
from greyzone.usecases.desk import Desk
from greyzone.workspace import versions

MAX_MODEL_BYTES = 500 * 10**6


@dataclass(frozen=True)
class Version:
    card: CallCard
    origin: str
    """bundled, imported, or what the gate decided."""
    active: bool
    report: RunReport | None


def list_versions(desk: Desk, task: str) -> list[Version]:
    """Newest first, and the bundled model last."""
    active = versions.history(desk.database, task)[-1]
    listed = []
    for card in versions.stored_cards(desk.folder, task):
        path = versions.folder_of(desk.folder, task, card.version) / versions.REPORT_FILE
        report = RunReport.from_json(path.read_text(encoding="utf-8")) if path.exists() else None
        listed.append(Version(card, report.outcome if report else "imported", card.version == active, report))
    bundled = read_card(versions.folder_of(desk.folder, task, versions.BUNDLED))
    return [*listed, Version(bundled, versions.BUNDLED, active == versions.BUNDLED, None)]


def find(desk: Desk, version: str) -> Version:
    for task in TASKS:
        for listed in list_versions(desk, task):
            if listed.card.version == version:
                return listed
    raise Refusal(f'There is no model version "{version}" in this workspace.')


def _name(listed: Version) -> str:
    return versions.BUNDLED if listed.origin == versions.BUNDLED else listed.card.version


def activate(desk: Desk, task: str, version: str, how: str = "activate") -> None:
    with desk.database.transaction():
        if not (listed := find(desk, version)).active:
            versions.activate(desk.database, desk.note(f"{how} {version}"), task, _name(listed))


def can_roll_back(desk: Desk, task: str) -> bool:
    return len(versions.history(desk.database, task)) > 1


def roll_back(desk: Desk, task: str) -> None:
    with desk.database.transaction():
        if not can_roll_back(desk, task):
            raise Refusal(f"There is no earlier {task} model to roll back to.")
        action_id = desk.note(f"roll back the {task} model")
        versions.activate(desk.database, action_id, task, versions.history(desk.database, task)[-2], rollback=True)


def export_version(desk: Desk, version: str, out: Path) -> None:
    """The weights and the card, which holds totals only: nothing of any one patient."""
    listed, packed = find(desk, version), io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in (CARD_FILE, WEIGHTS_FILE):
            archive.write(versions.folder_of(desk.folder, listed.card.task, _name(listed)) / name, name)
    write_atomically(out, packed.getvalue())


def import_version(desk: Desk, path: Path) -> CallCard:
    """Adds the model without activating it. Once active, it is the base that Retrain starts from."""
    from safetensors import SafetensorError

    from greyzone.models.weights import load_weights

    models = versions.models_folder(desk.folder)
    models.mkdir(mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".import-", dir=models) as folder:
        draft = Path(folder, "model")
        try:
            with zipfile.ZipFile(path) as archive:
                for name in (CARD_FILE, WEIGHTS_FILE):
                    if archive.getinfo(name).file_size > MAX_MODEL_BYTES:
                        raise ValueError(f"it is over the limit of {MAX_MODEL_BYTES // 10**6} MB")
                    write_atomically(draft / name, archive.read(name))
            stated = read_card(draft)
            stated.sensitivity_and_precision(Strategy.SENSITIVE), stated.sensitivity_and_precision(Strategy.SPECIFIC)
            load_weights(TASKS[stated.task].call_network(stated.architecture), draft / WEIGHTS_FILE)
            if (card := write_card(replace(stated, base=""), draft)).version != stated.version:
                raise ValueError("its weights or cut-offs are not the ones that its card names")
        except (
            zipfile.BadZipFile,
            SafetensorError,
            KeyError,
            ValueError,
            TypeError,
            RuntimeError,
            IndexError,
        ) as error:
            raise Refusal(
                f"Cannot import {path}: it is damaged, or is not a model that Greyzone exported ({error})."
            ) from error
        if all(listed.card.version != card.version for listed in list_versions(desk, card.task)):
            draft.rename(models / card.version)
    return card
