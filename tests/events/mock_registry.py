"""As much of Confluent's Schema Registry as its serializers and our client use, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit
from uuid import UUID


class MockRegistry(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.entries = {}  # by path
        self.requests = []
        self.authorization = None  # required of every GET, once set
        self.outage = None  # the status and body of every reply, once set
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def register(self, subject, entry):
        number = len(self.entries) // 3 + 1
        version = sum(path.startswith(f"/subjects/{subject}/") for path in self.entries) + 1
        guid = str(UUID(int=number))
        entry = entry | {"id": number, "guid": guid, "subject": subject, "version": version}
        self.entries[f"/schemas/ids/{number}"] = self.entries[f"/schemas/guids/{guid}"] = entry
        self.entries[f"/subjects/{subject}/versions/{version}"] = entry
        return entry


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        entry = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._reply(200, self.server.register(unquote(self.path.split("/")[2]), entry))

    def do_GET(self):
        registry, path = self.server, unquote(urlsplit(self.path).path)
        registry.requests.append(path)
        if registry.outage:
            self._reply(*registry.outage)
        elif registry.authorization not in (None, self.headers["Authorization"]):
            self._reply(401, {"error_code": 401, "message": "Unauthorized"})
        elif path in registry.entries:
            self._reply(200, registry.entries[path])
        else:
            self._reply(404, {"error_code": 40403, "message": "Schema not found"})

    def _reply(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_arguments):
        pass
