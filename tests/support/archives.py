"""Archives on loopback that promise five images and send the files that they are given."""

import base64
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from pydicom import Dataset, dcmread, uid
from pynetdicom import AE, QueryRetrievePresentationContexts, evt

ANSWER = Dataset()
ANSWER.update({"StudyInstanceUID": "1.2.9.1", "SeriesInstanceUID": "1.2.9.1.1", "NumberOfSeriesRelatedInstances": 5})


def certificate(folder):
    """Self-signed, for localhost. Gives its file, and a server's context."""
    public, key = folder / "public.pem", folder / "key.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run([*request.split(), "-out", public, "-keyout", key], check=True, capture_output=True)
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(public, key)
    return public, context


@contextmanager
def dimse_archive(paths, tls=None, login=None):
    def get(event):
        yield len(paths)
        yield from ((0xFF00, dcmread(path)) for path in paths)

    entity = AE("ARCHIVE")
    entity.supported_contexts = QueryRetrievePresentationContexts
    entity.add_supported_context(uid.CTImageStorage, uid.ExplicitVRLittleEndian, scu_role=True, scp_role=True)
    handlers = [
        (evt.EVT_C_FIND, lambda event: iter([(0xFF00, ANSWER)])),
        (evt.EVT_C_GET, get),
        (evt.EVT_USER_ID, lambda event: (event.primary_field + b":" + event.secondary_field == login, None)),
    ]
    server = entity.start_server(("127.0.0.1", 0), block=False, ssl_context=tls, evt_handlers=handlers)
    try:
        yield f"dicom{'s' * bool(tls)}://ARCHIVE@localhost:{server.server_address[1]}"
    finally:
        entity.shutdown()


@contextmanager
def web_archive(paths, tls=None, login=None):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            kind, body = "application/dicom+json", json.dumps([ANSWER.to_json_dict()]).encode()
            if "?" not in self.path:
                parts = [b"--cut\r\nContent-Type: application/dicom\r\n\r\n" + p.read_bytes() + b"\r\n" for p in paths]
                kind, body = 'multipart/related; type="application/dicom"; boundary=cut', b"".join(parts) + b"--cut--"
            admitted = not login or self.headers["Authorization"] == f"Basic {base64.b64encode(login).decode()}"
            self.send_response(200 if admitted else 401)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True) if tls else server.socket
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http{'s' * bool(tls)}://localhost:{server.server_port}"
        finally:
            server.shutdown()
