"""An archive over DICOMweb: QIDO-RS, WADO-RS and STOW-RS."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import requests
from dicomweb_client.api import DICOMwebClient
from pydicom import Dataset
from pydicom.errors import InvalidDicomError

from greyzone.domain.errors import Refusal
from greyzone.exchange.pacs.archive import SERIES_KEYS, STUDY_KEYS
from greyzone.exchange.pacs.nodes import Node

PAGE = 100
_AS_STORED = (("application/dicom", "*"),)


class _Session(requests.Session):
    def send(self, request: requests.PreparedRequest, **options: Any) -> requests.Response:
        # Orthanc 1.10 finds nothing for an escaped wildcard, and a bare one is as valid.
        request.url = (request.url or "").replace("%2A", "*")
        return super().send(request, **options)


class WebArchive:
    def __init__(self, node: Node) -> None:
        self._node, session = node, _Session()
        # A proxy or a redirect would take patient data to a host that the user never named.
        session.trust_env, session.max_redirects = False, 0
        session.verify = node.authority_file or True
        session.auth = (node.user.encode(), node.password().encode()) if node.user else None  # type: ignore[assignment]
        self._client = DICOMwebClient(node.address.rstrip("/"), session, timeout=node.timeout_s, permissive_uid=True)
        self._client.set_http_retry_params(retry=False)

    def studies(self, matching: Mapping[str, str]) -> Generator[Dataset, None, None]:
        search = partial(self._client.search_for_studies, fields=STUDY_KEYS, search_filters=dict(matching))
        return self._paged(search, "StudyInstanceUID")

    def series(self, study_uid: str) -> list[Dataset]:
        return list(self._paged(partial(self._client.search_for_series, study_uid, fields=SERIES_KEYS), SERIES_KEYS[0]))

    def fetch(self, study_uid: str, series_uid: str, keep: Callable[[Dataset], None], tick: Callable[[], None]) -> None:
        def received() -> Iterator[Dataset]:
            with self._refusing():
                yield from self._client.iter_series(study_uid, series_uid, _AS_STORED)

        for dataset in received():
            if dataset.get("SeriesInstanceUID") == series_uid:
                keep(dataset)
            tick()

    def store(self, datasets: Sequence[Dataset]) -> None:
        with self._refusing():
            failed = self._client.store_instances(list(datasets)).get("FailedSOPSequence")
        if failed:
            raise Refusal(f"{self._node.name} did not store {len(failed)} of {len(datasets)} objects.")

    def _paged(self, search: Callable[..., list[dict[str, Any]]], key: str) -> Generator[Dataset, None, None]:
        """A server may cap a page below the size asked for, or ignore the offset, so only nothing new ends it."""
        seen: set[str] = set()
        offset = 0
        while True:
            with self._refusing():
                page = [Dataset.from_json(answer) for answer in search(limit=PAGE, offset=offset)]
            if not (new := {answer.get(key): answer for answer in page if answer.get(key) not in seen}):
                return
            yield from new.values()
            seen, offset = seen | new.keys(), offset + len(page)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        """The libraries' own messages quote the address, which holds the query."""
        name = self._node.name
        try:
            yield
        except requests.exceptions.SSLError as error:
            raise Refusal(f"The certificate of {name} could not be verified. Give its authority's file.") from error
        except requests.Timeout as error:
            raise Refusal(f"{name} gave no answer within {self._node.timeout_s:g} s.") from error
        except requests.TooManyRedirects as error:
            raise Refusal(f"{name} redirects to another address. Enter that one, if you trust it.") from error
        except requests.HTTPError as error:
            status = error.response.status_code
            why = "refused the user or password" if status in (401, 403) else "could not do what was asked"
            raise Refusal(f"{name} {why} (HTTP {status}).") from error
        except (ValueError, TypeError, KeyError, AttributeError, EOFError, InvalidDicomError) as error:
            raise Refusal(f"{name} did not answer as DICOMweb. Check its address.") from error
        except requests.RequestException as error:
            raise Refusal(f"Cannot reach {name}, or it broke off.") from error
        except OSError as error:
            raise Refusal(f"Cannot reach {name}: {error}.") from error
