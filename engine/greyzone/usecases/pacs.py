"""Finds and retrieves studies in an archive, and sends signed reports to it."""

import hashlib
import tempfile
from collections.abc import Sequence
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from greyzone.domain.errors import Refusal
from greyzone.exchange.pacs.archive import Archive, Query, RemoteStudy
from greyzone.exchange.pacs.nodes import Node, read_nodes, write_nodes
from greyzone.tasks.registry import TASKS
from greyzone.usecases.desk import Desk, Progress, no_progress
from greyzone.usecases.importing import ImportReport
from greyzone.usecases.intake import import_paths
from greyzone.workspace import catalogue, received

if TYPE_CHECKING:
    from pydicom import Dataset

MOST_STUDIES = 1000
_WANTED_MODALITIES = {"SEG", *(task.modality for task in TASKS.values())}


def add_node(desk: Desk, node: Node, password: str | None) -> None:
    """Replaces one of the same name. With no `password`, the keyring's stays."""
    if node.user and password is not None:
        node.keep_password(password)
    if (old := read_nodes(desk.folder).get(node.name)) and (old.user, old.address) != (node.user, node.address):
        remove_node(desk, node.name)
    write_nodes(desk.folder, read_nodes(desk.folder) | {node.name: node})


def remove_node(desk: Desk, name: str) -> None:
    if (node := node_named(desk, name)).user:
        with suppress(Refusal):  # With no keyring, there is nothing in it.
            node.forget_password()
    write_nodes(desk.folder, {key: own for key, own in read_nodes(desk.folder).items() if key != name})


def node_named(desk: Desk, name: str) -> Node:
    """An address serves as a name, for an archive that needs no other setting."""
    if name in (nodes := read_nodes(desk.folder)):
        return nodes[name]
    if "://" in name:
        return Node(name, name)
    raise Refusal(f'There is no archive named "{name}". Add it first.')


def find(node: Node, query: Query, progress: Progress = no_progress) -> tuple[list[RemoteStudy], bool]:
    """The latest first, and whether the archive has more than were listed."""
    found = []
    with closing(_archive(node).studies(query.keywords())) as answers:
        for answer in islice(answers, MOST_STUDIES + 1):
            progress(0, 0, "the list of studies")
            found.append(RemoteStudy.of(answer))
    return sorted(found[:MOST_STUDIES], key=lambda study: study.date, reverse=True), len(found) > MOST_STUDIES


def studies_of_patient(node: Node, patient_id: str, birth_date: str = "") -> list[RemoteStudy]:
    """Every CT and MRI with exactly this id, and no other date of birth."""
    if catalogue.is_placeholder(patient_id):
        raise Refusal(f'The id "{patient_id}" does not name one patient, so their priors cannot be looked up.')
    return [
        study
        for study in find(node, Query(patient_id))[0]
        if study.patient_id == patient_id.strip()
        and (not birth_date or study.birth_date in ("", birth_date))
        and (not study.modalities or not _WANTED_MODALITIES.isdisjoint(study.modalities.split()))
    ]


def retrieve(desk: Desk, node: Node, study_uids: Sequence[str], progress: Progress = no_progress) -> ImportReport:
    """A study is imported only once all of it has come. One that fails is listed, and the rest go on."""
    archive, report = _archive(node), ImportReport()
    for study_uid in study_uids:
        try:
            folder = _download(desk, archive, study_uid, progress)
        except Refusal as error:
            if len(study_uids) == 1:
                raise Refusal(f"{error} Nothing of the study was imported.") from error
            report.set_aside(f"Study {study_uid}", str(error))
        else:
            before = len(report.studies)
            import_paths(desk, [folder], None, progress, report)
            if len(report.studies) == before:
                received.discard_unused(desk.database, desk.folder, [folder])
    return report


def retrieve_priors(desk: Desk, node: Node, patient_id: int, progress: Progress = no_progress) -> ImportReport:
    """The patient's studies that the workspace does not have yet."""
    patient, known = desk.chart(patient_id).patient, catalogue.study_uids(desk.database, patient_id)
    studies = studies_of_patient(node, patient.external_id, patient.birth_date)
    if not (missing := [study.uid for study in studies if study.uid not in known]):
        raise Refusal(f"{node.name} has no other CT or MRI of this patient.")
    return retrieve(desk, node, missing, progress)


def send(desk: Desk, node: Node, study_id: int) -> list[str]:
    """The signed report and its addenda, as SEG and SR. Returns the modality of each object."""
    from greyzone.usecases.dicom_results import dicom_objects

    datasets = dicom_objects(desk, study_id)
    _archive(node).store(datasets)
    desk.note(f"send a report to {node.name}", catalogue.patient_of(desk.database, study_id))
    return [dataset.Modality for dataset in datasets]


def _archive(node: Node) -> Archive:
    if node.is_web:
        from greyzone.exchange.pacs.web import WebArchive

        return WebArchive(node)
    from greyzone.exchange.pacs.dimse import DimseArchive

    return DimseArchive(node)


def _download(desk: Desk, archive: Archive, study_uid: str, progress: Progress) -> Path:
    listed = [own for own in archive.series(study_uid) if (own.get("Modality") or "CT") in _WANTED_MODALITIES]
    if not listed:
        raise Refusal("The archive has no CT or MRI in that study.")
    counts = {str(own.SeriesInstanceUID): int(own.get("NumberOfSeriesRelatedInstances") or 0) for own in listed}
    folder, names = received.folder_for(desk.folder, study_uid), set[str]()
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as draft:

        def keep(dataset: "Dataset") -> None:
            # The archive's text never becomes a path.
            name = hashlib.sha256(str(dataset.SOPInstanceUID).encode()).hexdigest()[:24]
            Path(draft, name).touch(mode=0o600)
            dataset.save_as(Path(draft, name), enforce_file_format=True)
            names.add(name)

        for series_uid, count in counts.items():
            before = len(names)
            archive.fetch(study_uid, series_uid, keep, lambda: progress(len(names), sum(counts.values()), "images"))
            if (came := len(names) - before) < max(count, 1):
                raise Refusal(f"Only {came} of a series' {count or 'expected'} images came. Try again.")
        folder.mkdir(mode=0o700, exist_ok=True)
        for name in names:
            Path(draft, name).replace(folder / name)
    return folder
