"""`greyzone studies`, `report`, `export` and `pacs`."""

import getpass
import sys
from argparse import Namespace
from dataclasses import asdict

from greyzone.cli.outcome import Outcome, import_outcome, show_progress
from greyzone.domain.errors import Refusal
from greyzone.domain.files import write_atomically
from greyzone.domain.worklist import WorklistRow
from greyzone.usecases.desk import Desk


def studies(given: Namespace) -> Outcome:
    with Desk(given.workspace) as desk:
        rows = desk.worklist()
    lines = [
        "  ".join(
            filter(None, (f"{row.study_id:>4}", row.external_id, row.name, row.date, row.description, row.category))
        )
        for row in rows
    ]
    # The flags are left out: nothing here records that a reader has seen a call.
    hidden = ("sensitive_flag", "specific_flag", "movable", "severity", "note")
    listed = [{name: value for name, value in row._asdict().items() if name not in hidden} for row in rows]
    return Outcome({"studies": listed}, lines)


def study_numbered(desk: Desk, number: int) -> WorklistRow:
    if row := next((row for row in desk.worklist() if row.study_id == number), None):
        return row
    raise Refusal(f"There is no study {number}. `greyzone studies` lists their numbers.")


def report(given: Namespace) -> Outcome:
    from greyzone.exchange.report_text import report_text
    from greyzone.usecases import signing

    if given.comment and not given.sign:
        given.wrong_usage("--comment goes with --sign")
    files = []
    with Desk(given.workspace, given.sign or "") as desk:
        draft = signing.draft(desk, study_numbered(desk, given.study).study_id, given.strategy)
        if given.sign:
            signing.sign(desk, draft, given.comment)
            draft = signing.draft(desk, draft.study_id, given.strategy)
        if given.pdf:
            write_atomically(given.pdf, signing.pdf_of(desk, draft.shown))
            files.append(given.pdf)
        if given.dicom:
            from greyzone.usecases.dicom_results import dicom_objects, write_dicom

            files += write_dicom(dicom_objects(desk, draft.study_id), given.dicom)
    notices = [draft.obstacle] * bool(draft.obstacle and not draft.signed)
    notices += ["The study has changed since it was signed. An addendum would bring it up to date."] * draft.outdated
    print(*notices, *(f"Wrote {file}." for file in files), sep="\n", end="\n" * bool(notices or files), file=sys.stderr)
    text = report_text(draft.shown)
    fields = {"text": text, "signed": bool(draft.signed), "addenda": len(draft.signed[1:]), "notices": notices}
    return Outcome(fields | {"files": list(map(str, files))}, [text.rstrip()])


def export(given: Namespace) -> Outcome:
    from greyzone.usecases.exporting import export_cohort

    with Desk(given.workspace) as desk:
        done = export_cohort(desk, given.task, given.out, identified=given.identified, progress=show_progress)
    return Outcome(asdict(done) | {"table": str(done.table)}, [done.summary])


def pacs(given: Namespace) -> Outcome:
    from greyzone.exchange.pacs.archive import Query
    from greyzone.usecases import pacs as archives
    from greyzone.usecases.intake import analyse_unasked

    with Desk(given.workspace) as desk:
        if given.action in ("list", "add", "remove"):
            return _configure(desk, given)
        node = archives.node_named(desk, given.archive)
        if given.action == "send":
            sent = archives.send(desk, node, study_numbered(desk, given.study).study_id)
            return Outcome({"sent": sent}, [f"Sent {', '.join(sent)} to {node.name}."])
        if given.action == "find":
            found, more = archives.find(node, Query(given.patient, given.name, given.accession, given.since))
            lines = [f"{s.uid}  {s.patient_id}  {s.name}  {s.date}  {s.modalities}  {s.description}" for s in found]
            lines += [f"Only the first {len(found):,} are listed. Narrow the search."] * more
            return Outcome({"studies": list(map(asdict, found)), "more": more}, lines or ["No study matches."])
        if bool(given.uids) == bool(given.patient):
            given.wrong_usage("give study UIDs, or --patient for all of one patient's")
        if not (uids := given.uids or [study.uid for study in archives.studies_of_patient(node, given.patient)]):
            raise Refusal(f"{node.name} has no CT or MRI of that patient.")
        imported = archives.retrieve(desk, node, uids, show_progress)
        analyse_unasked(desk, imported, show_progress)
    return import_outcome(imported)


def _configure(desk: Desk, given: Namespace) -> Outcome:
    from greyzone.exchange.pacs.nodes import Node, read_nodes
    from greyzone.usecases import pacs as archives

    if given.action == "add":
        authority = str(given.authority.resolve(strict=True)) if given.authority else ""
        node = Node(given.archive, given.address, given.user, authority, given.our_title, given.listen, given.timeout)
        archives.add_node(desk, node, _password() if node.user else None)
    elif given.action == "remove":
        archives.remove_node(desk, given.archive)
    nodes = read_nodes(desk.folder).values()
    return Outcome({"archives": list(map(asdict, nodes))}, [f"{node.name}  {node.address}" for node in nodes])


def _password() -> str:
    return getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
