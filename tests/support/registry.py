"""A small npm registry on loopback."""

import base64
import hashlib
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.token = {}, None
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def publish(self, tarball):
        """Returns the tarball's integrity."""
        content = tarball.read_bytes()
        with tarfile.open(tarball) as archive:
            manifest = json.load(archive.extractfile("package/package.json"))
        name, version = manifest["name"], manifest["version"]
        path = f"/{name}/-/{tarball.stem}-{version}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
        listing = json.loads(self.files.get(f"/{name}", '{"versions": {}, "time": {}}'))
        listing["versions"][version] = manifest | {"dist": {"tarball": self.url + path, "integrity": integrity}}
        listing["time"][version] = "2020-01-01T00:00:00.000Z"
        self.files |= {
            path: content,
            f"/{name}": json.dumps(listing | {"name": name, "dist-tags": {"latest": version}}).encode(),
        }
        return integrity


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        allowed = self.server.token is None or self.headers.get("Authorization") == f"Bearer {self.server.token}"
        body = self.server.files.get(unquote(self.path), b"") if allowed else b""
        self.send_response(200 if body else 404 if allowed else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
