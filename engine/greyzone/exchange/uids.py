"""DICOM UIDs that come out the same each time, so that sending a report twice stores it once."""

import uuid


def new_uid() -> str:
    return f"2.25.{uuid.uuid4().int}"


def derived_uid(*parts: object) -> str:
    return f"2.25.{uuid.uuid5(uuid.NAMESPACE_OID, '/'.join(map(str, parts))).int}"
