"""`greyzone backup`, `restore`, `remove` and `audit`."""

from argparse import Namespace

from greyzone.cli.exchange_commands import study_numbered
from greyzone.cli.outcome import Outcome, show_progress
from greyzone.domain.errors import Refusal
from greyzone.usecases import care
from greyzone.usecases.desk import Desk


def backup(given: Namespace) -> Outcome:
    with Desk(given.workspace) as desk:
        care.back_up(desk, given.out, show_progress)
    return Outcome({"backup": str(given.out)}, [f"Wrote {given.out}. It holds patient data, and is not encrypted."])


def restore(given: Namespace) -> Outcome:
    care.restore(given.backup, given.workspace)
    return Outcome({"workspace": str(given.workspace)}, [f"Restored to {given.workspace}."])


def remove(given: Namespace) -> Outcome:
    with Desk(given.workspace) as desk:
        chart = desk.chart(study_numbered(desk, given.study).patient_id)
        what = f"{chart.patient.caption}, with {len(chart.studies)} studies and {len(chart.findings)} findings"
        if not given.yes:
            raise Refusal(f"This would remove {what}, for good. Add --yes to do it.")
        care.remove_patient(desk, chart.patient.id)
    return Outcome({"studies": len(chart.studies), "findings": len(chart.findings)}, [f"Removed {what}."])


def audit(given: Namespace) -> Outcome:
    with Desk(given.workspace) as desk:
        trail = care.audit_trail(desk)
    if given.out:
        care.write_audit_trail(trail, given.out)
    lines = [line.sentence for line in trail]
    return Outcome({"actions": [line._asdict() for line in trail]}, [f"Wrote {given.out}."] if given.out else lines)
