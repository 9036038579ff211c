"""A webhook on loopback that takes alerts, refuses them or hangs."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "T0042/B17/kW3pz9QvLx7RmN2c"
HANGS = None


class Webhook(ThreadingHTTPServer):
    """`status` is what it answers. With HANGS it sends the start of an answer, a byte at a time, for ever."""

    def __init__(self, status=200):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/{TOKEN}"
        self.status, self.attempts, self.taken = status, [], []
        self.is_closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.is_closed.set()
        self.shutdown()
        self.server_close()

    def events(self):
        return [alert["event"] for alert in self.taken]

    def handle_error(self, *_):
        pass  # the caller has given up


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        hook, status = self.server, self.server.status
        self.alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        hook.attempts.append(self)
        while status is HANGS and not hook.is_closed.wait(0.1):
            self.wfile.write(b"H")
        if status is not HANGS:
            hook.taken += [self.alert] * (status == 200)
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def log_message(self, *_):
        pass
