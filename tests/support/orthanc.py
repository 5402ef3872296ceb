"""Debian's Orthanc as the hospital's PACS.

It listens on every interface, so tests start it only where loopback is the only one: `.ci/run` sets that up.
"""

import json
import shutil
import socket
import subprocess
import time
from pathlib import Path

import psutil
import requests

PLUGIN = Path("/usr/share/orthanc/plugins/libOrthancDicomWeb.so")


def _program():
    return shutil.which("Orthanc") or shutil.which("Orthanc", path="/usr/sbin")


def missing():
    if not (_program() and PLUGIN.exists()):
        return "needs Debian's orthanc and orthanc-dicomweb"
    if [name for name, interface in psutil.net_if_stats().items() if interface.isup] != ["lo"]:
        return "needs a network namespace of its own; run it through .ci/run"
    return ""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Orthanc:
    def __init__(self, folder, **settings):
        self.http_port, self.dicom_port, self._folder = free_port(), free_port(), folder
        self._settings = {
            "StorageDirectory": str(folder),
            "SyncStorageArea": False,
            "HttpPort": self.http_port,
            "DicomPort": self.dicom_port,
            "DicomAet": "ARCHIVE",
            "DefaultEncoding": "Utf8",
            "Plugins": [str(PLUGIN)],
            **{f"DicomAlwaysAllow{what}": True for what in ("Find", "Get", "Move")},
        } | settings
        self.root = f"http://127.0.0.1:{self.http_port}"
        self.addresses = {"dimse": f"dicom://ARCHIVE@127.0.0.1:{self.dicom_port}", "web": f"{self.root}/dicom-web"}
        self._session = requests.Session()
        self._session.trust_env = False

    def __enter__(self):
        (path := self._folder / "settings.json").write_text(json.dumps(self._settings))
        self._process = subprocess.Popen([_program(), f"--logfile={self._folder / 'log'}", path])
        while self._process.poll() is None:
            try:
                self._get("system")
                return self
            except requests.ConnectionError:
                time.sleep(0.05)
        raise RuntimeError((self._folder / "log").read_text())

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _get(self, path):
        return self._session.get(f"{self.root}/{path}", timeout=10)

    def upload(self, *folders):
        for path in (path for folder in folders for path in folder.rglob("*") if path.is_file()):
            self._session.post(f"{self.root}/instances", path.read_bytes(), timeout=30).raise_for_status()

    def files_of(self, modality):
        series = [own for own in self._get("series?expand").json() if own["MainDicomTags"]["Modality"] == modality]
        return [self._get(f"instances/{name}/file").content for own in series for name in own["Instances"]]
