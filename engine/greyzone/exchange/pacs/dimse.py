"""An archive over DIMSE: C-FIND, C-GET or C-MOVE, and C-STORE."""

import ssl
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from pydicom import Dataset, uid
from pydicom.uid import UID
from pynetdicom import AE, _config, build_context, build_role, evt, sop_class
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import UserIdentityNegotiation
from pynetdicom.presentation import PresentationContext

from greyzone.domain.errors import Refusal
from greyzone.exchange.pacs.archive import SERIES_KEYS, STUDY_KEYS
from greyzone.exchange.pacs.nodes import Node

# pynetdicom would otherwise log each query and answer, with the patient in it.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False

_FIND, _GET, _MOVE = (
    getattr(sop_class, f"StudyRootQueryRetrieveInformationModel{name}") for name in ("Find", "Get", "Move")
)
_STORED_CLASSES = (
    uid.CTImageStorage,
    uid.EnhancedCTImageStorage,
    uid.LegacyConvertedEnhancedCTImageStorage,
    uid.MRImageStorage,
    uid.EnhancedMRImageStorage,
    uid.LegacyConvertedEnhancedMRImageStorage,
    uid.SegmentationStorage,
    # These turn up inside CT and MR series, and a series counts as whole only with them.
    uid.SecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
    uid.GrayscaleSoftcopyPresentationStateStorage,
    uid.RawDataStorage,
    uid.MRSpectroscopyStorage,
)
_PLAIN: list[str | UID] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
# Lossless only, each in a context of its own, since an archive picks one syntax from a context.
_PACKED = (uid.JPEGLosslessSV1, uid.JPEGLossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.RLELossless)
_SUCCESS, _PENDING, _STORED_WITH_CHANGES = 0x0000, (0xFF00, 0xFF01), (0xB000, 0xB006, 0xB007)
_NOT_STORED, _UNKNOWN_DESTINATION = 0xA700, 0xA801
_USER_AND_PASSWORD = 2


class DimseArchive:
    def __init__(self, node: Node) -> None:
        self._node, self._entity = node, AE(node.our_title)
        for wait in ("connection", "acse", "dimse", "network"):
            setattr(self._entity, f"{wait}_timeout", node.timeout_s)

    def studies(self, matching: Mapping[str, str]) -> Generator[Dataset, None, None]:
        return self._find(_identifier("STUDY", {**dict.fromkeys(STUDY_KEYS, ""), **matching}))

    def series(self, study_uid: str) -> list[Dataset]:
        return list(
            self._find(_identifier("SERIES", {**dict.fromkeys(SERIES_KEYS, ""), "StudyInstanceUID": study_uid}))
        )

    def fetch(self, study_uid: str, series_uid: str, keep: Callable[[Dataset], None], tick: Callable[[], None]) -> None:
        def on_store(event: evt.Event) -> int:
            dataset = event.dataset
            if (dataset.get("StudyInstanceUID"), dataset.get("SeriesInstanceUID")) != (study_uid, series_uid):
                return _NOT_STORED
            dataset.file_meta = event.file_meta
            keep(dataset)
            return _SUCCESS

        wanted = _identifier("SERIES", {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid})
        handlers: list[Any] = [(evt.EVT_C_STORE, on_store)]
        storage = [build_context(kind, syntax) for kind in _STORED_CLASSES for syntax in (_PLAIN, *_PACKED)]
        with ExitStack() as stack:
            if self._node.listen_port:
                association = stack.enter_context(self._association([build_context(_MOVE)]))
                stack.callback(self._listen(association, self._node.listen_port, handlers).shutdown)
                answers = association.send_c_move(wanted, self._node.our_title, _MOVE)
            else:
                roles = [build_role(kind, scp_role=True) for kind in _STORED_CLASSES]
                association = stack.enter_context(self._association([build_context(_GET), *storage], roles, handlers))
                answers = association.send_c_get(wanted, _GET)
            for _ in self._pending(answers):
                tick()

    def store(self, datasets: Sequence[Dataset]) -> None:
        kinds = dict.fromkeys(dataset.SOPClassUID for dataset in datasets)
        with self._association([build_context(kind, _PLAIN) for kind in kinds], needed=kinds) as association:
            for dataset in datasets:
                if (status := association.send_c_store(dataset).get("Status")) not in (_SUCCESS, *_STORED_WITH_CHANGES):
                    raise self._failure(status)

    def _find(self, identifier: Dataset) -> Generator[Dataset, None, None]:
        with self._association([build_context(_FIND)]) as association:
            yield from filter(None, self._pending(association.send_c_find(identifier, _FIND)))

    def _pending(self, answers: Iterable[tuple[Dataset, Dataset | None]]) -> Iterator[Dataset | None]:
        status = None
        for answer, identifier in answers:
            if (status := answer.get("Status")) in _PENDING:
                yield identifier
        if status != _SUCCESS:
            raise self._failure(status)

    def _failure(self, status: int | None) -> Refusal:
        if status is None:
            return Refusal(f"{self._node.name} broke off, or gave no answer within {self._node.timeout_s:g} s.")
        if status == _UNKNOWN_DESTINATION:
            return Refusal(f"{self._node.name} does not know where {self._node.our_title} is. Ask its administrator.")
        return Refusal(f"{self._node.name} could not do all that was asked (DICOM status {status:04X}).")

    def _listen(self, association: Association, port: int, handlers: list[Any]) -> Any:
        """Only on the interface that reaches the archive."""
        contexts = [build_context(kind, [*_PLAIN, *_PACKED]) for kind in _STORED_CLASSES]
        self._entity.require_called_aet = True
        try:
            address = association.requestor.address or ""
            return self._entity.start_server((address, port), block=False, evt_handlers=handlers, contexts=contexts)
        except OSError as error:
            raise Refusal(f"Cannot listen on port {port}: {error.strerror}.") from error

    @contextmanager
    def _association(
        self,
        contexts: list[PresentationContext],
        roles: Sequence[Any] = (),
        handlers: list[Any] | None = None,
        needed: Iterable[UID] = (),
    ) -> Iterator[Association]:
        node, host, extras = self._node, self._node.url.hostname or "", list(roles)
        if node.user:
            extras.append(identity := UserIdentityNegotiation())
            identity.user_identity_type = _USER_AND_PASSWORD
            identity.primary_field, identity.secondary_field = node.user.encode(), node.password().encode()
        try:
            tls = (ssl.create_default_context(cafile=node.authority_file or None), host) if node.encrypted else None
            association = self._entity.associate(
                host, node.url.port or 0, contexts, node.title, ext_neg=extras, tls_args=tls, evt_handlers=handlers
            )
        except OSError as error:
            raise Refusal(f"Cannot reach {node.name}: {error}.") from error
        if association.is_rejected:
            raise Refusal(f"{node.name} refused {node.our_title}. Check both AE titles, and any password.")
        if not (association.is_established or association.rejected_contexts):
            unverified = ", or its certificate could not be verified" * node.encrypted
            raise Refusal(f"Cannot reach {node.name}: nothing answered at {host}:{node.url.port}{unverified}.")
        try:
            accepted = {context.abstract_syntax for context in association.accepted_contexts}
            for kind in (contexts[0].abstract_syntax, *needed):
                if kind and kind not in accepted:
                    way_out = " Give it a port to send to, for C-MOVE." * (kind == _GET)
                    raise Refusal(f"{node.name} does not offer {kind.name}.{way_out}")
            yield association
            association.release()
        finally:
            if association.is_established:
                association.abort()


def _identifier(level: str, values: Mapping[str, str]) -> Dataset:
    identifier = Dataset()
    identifier.QueryRetrieveLevel = level
    if not all(value.isascii() for value in values.values()):
        identifier.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in values.items():
        setattr(identifier, keyword, value)
    return identifier
