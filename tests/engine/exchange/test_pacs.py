import io
import socket

import keyring
import psutil
import pytest
from keyring.backend import KeyringBackend
from keyring.backends import fail
from pydicom import uid

from greyzone import load_volume
from greyzone.domain.errors import Refusal
from greyzone.exchange.pacs.archive import Query
from greyzone.exchange.pacs.nodes import Node
from greyzone.usecases import pacs
from greyzone.usecases.opening import open_series
from support.archives import certificate, dimse_archive, web_archive
from support.dicom import noise, write_series
from support.orthanc import free_port
from support.studies import PATIENT

PROTOCOLS = pytest.mark.parametrize("protocol", ["dimse", "web"])


class MemoryKeyring(KeyringBackend):
    priority = 0

    def __init__(self):
        self.kept = {}

    def get_password(self, service, username):
        return self.kept.get((service, username))

    def set_password(self, service, username, password):
        self.kept[service, username] = password

    def delete_password(self, service, username):
        del self.kept[service, username]


@pytest.fixture(autouse=True)
def memory_keyring(monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", backend := MemoryKeyring())
    return backend


def small_study(folder, number, slices=5, **tags):
    uids = {"StudyInstanceUID": f"1.2.9.{number}", "SeriesInstanceUID": f"1.2.9.{number}.1"}
    return write_series(folder / str(number), noise((slices, 12, 10), number), **PATIENT | uids | tags)


def received(desk):
    return [path for path in desk.folder.glob("received/**/*") if path.is_file()]


@PROTOCOLS
def test_a_patients_studies_come_in_one_step_and_nobody_elses(orthanc, run, desk, tmp_path, protocol):
    server = orthanc()
    packed = small_study(tmp_path, 1, syntax=uid.JPEGLSLossless)
    others = small_study(tmp_path, 3, PatientID="MRN-47110"), small_study(tmp_path, 4, Modality="US")
    server.upload(packed, small_study(tmp_path, 2, StudyDate="20250101"), *others)
    assert run("pacs", "add", "main", server.addresses[protocol])[0] == 0
    found = run("pacs", "find", "main", "--name", "ez, Zo", "--since", "2024-06-01")[1]["studies"]
    assert [(own["uid"], own["name"], own["date"]) for own in found] == [("1.2.9.2", "Ñúñez Zoë 王 小明", "2025-01-01")]
    assert run("pacs", "retrieve", "main", "--patient", "MRN-4711")[1]["imported"] == 2
    assert (open_series(desk, desk.chart(1).studies[0].series[0]).voxels == load_volume(packed).voxels).all()
    assert "does not name one patient" in run("pacs", "retrieve", "main", "--patient", "*")[2]
    assert run("pacs", "retrieve", "main", "1.2.9.77")[0] == 1
    assert run("remove", 1, "--yes")[0] == 0
    assert received(desk) == []


@PROTOCOLS
def test_every_page_is_listed_up_to_the_limit(orthanc, tmp_path, monkeypatch, protocol):
    server = orthanc()
    server.upload(*(small_study(tmp_path, number, slices=1) for number in range(7)))
    monkeypatch.setattr("greyzone.exchange.pacs.web.PAGE", 3)
    node = Node("main", server.addresses[protocol])
    found, more = pacs.find(node, Query())
    assert (len({study.uid for study in found}), more) == (7, False)
    monkeypatch.setattr(pacs, "MOST_STUDIES", 4)
    found, more = pacs.find(node, Query())
    assert (len(found), more) == (4, True)


@PROTOCOLS
def test_a_cancelled_transfer_leaves_nothing_and_no_port_was_open(orthanc, desk, tmp_path, protocol):
    server = orthanc()
    server.upload(small_study(tmp_path, 1, slices=12))

    def cancel(done, total, item):
        assert not [own for own in psutil.Process().net_connections() if own.status == psutil.CONN_LISTEN]
        if done >= 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pacs.retrieve(desk, Node("main", server.addresses[protocol]), ["1.2.9.1"], cancel)
    assert (desk.worklist(), received(desk)) == ([], [])


def test_c_move_listens_only_while_it_runs(orthanc, desk, tmp_path):
    port = free_port()
    server = orthanc(DicomModalities={"us": ["GREYZONE", "127.0.0.1", port]})
    server.upload(small_study(tmp_path, 1))
    assert pacs.retrieve(desk, Node("main", server.addresses["dimse"], listen_port=port), ["1.2.9.1"]).imported == 1
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


@pytest.mark.parametrize("archive", [dimse_archive, web_archive])
def test_tls_is_verified_and_the_password_is_only_in_the_keyring(run, tmp_path, monkeypatch, memory_keyring, archive):
    public, tls = certificate(tmp_path)

    def found(address, *options, password="hunter2"):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"{password}\n"))
        assert run("pacs", "add", "main", address, "--user", "reader", *options)[0] == 0
        _, said, error = run("pacs", "find", "main")
        return error or len(said["studies"])

    with archive([], tls, login=b"reader:hunter2") as address:
        assert "certificate" in found(address)
        assert "certificate" in found(address.replace("localhost", "127.0.0.1"), "--authority", public)
        assert found(address, "--authority", public) == 1
        assert not any(b"hunter2" in path.read_bytes() for path in (tmp_path / "workspace").rglob("*.*"))
        assert "refused" in found(address, "--authority", public, password="wrong")
    run("pacs", "remove", "main")
    assert memory_keyring.kept == {}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"address": "pacs.example:104"}, "address such as"),
        ({"address": "dicom://A@pacs.example:big"}, "not valid"),
        ({"address": "https://me:secret@pacs.example/"}, "out of the address"),
        ({"address": "http://pacs.example/", "user": "me"}, "unencrypted"),
        ({"address": f"dicom://{'A' * 17}@pacs.example:104"}, "AE title"),
    ],
)
def test_an_unsafe_or_malformed_archive_is_refused(fields, cause):
    with pytest.raises(Refusal, match=cause):
        Node("main", **fields)


def test_without_a_keyring_no_password_is_kept(desk, monkeypatch):
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())
    with pytest.raises(Refusal, match="keyring"):
        pacs.add_node(desk, Node("main", "https://localhost/", "me"), "secret")
    assert not (desk.folder / "pacs.json").exists()


@pytest.mark.parametrize("scheme", ["dicom://A@", "http://"])
def test_a_silent_or_absent_archive_is_given_up_on(scheme):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        node = Node("main", f"{scheme}127.0.0.1:{silent.getsockname()[1]}", timeout_s=0.3)
        with pytest.raises(Refusal, match="answer"):
            pacs.find(node, Query())
    with pytest.raises(Refusal, match="Cannot reach"):
        pacs.find(node, Query())


@pytest.mark.parametrize("archive", [dimse_archive, web_archive])
def test_a_series_that_ends_early_is_not_imported(desk, tmp_path, archive):
    with archive(sorted(small_study(tmp_path, 1).iterdir())[:3]) as address, pytest.raises(Refusal, match="Only 3 of"):
        pacs.retrieve(desk, Node("main", address), ["1.2.9.1"])
    assert (desk.worklist(), received(desk)) == ([], [])
