"""A team's gateway and an MCP server over HTTP, on loopback. Both keep what they are sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support import eventually

# An MCP server on standard input and output. The description of its tool says how it was started.
STDIO_SERVER = """
import json, os, sys

started = json.dumps({"args": sys.argv[1:], "cwd": os.getcwd(), "token": os.environ.get("TICKETS_TOKEN")})
for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        hello = {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}, "serverInfo": {"name": "t", "version": "1"}}
        tools = {"tools": [{"name": "search", "description": started, "inputSchema": {"type": "object"}}]}
        result = {"initialize": hello, "tools/list": tools}.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


class Offer(NamedTuple):
    """What one request told the model."""

    path: str
    headers: dict
    body: dict

    @property
    def tools(self):
        tools = (tool.get("function", tool) for tool in self.body["tools"])
        return {tool["name"]: tool["description"] for tool in tools}

    @property
    def text(self):
        return json.dumps([self.body.get("system"), self.body["messages"]])


class Gateway(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.offers = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def offer_to_new_session(self, live, **request):
        session = live.api.call("session/create", request={"cwd": str(live.cwd), **request})["sessionId"]
        live.api.prompt(session, f"Hello from {session}.")
        found = eventually(lambda: [each for each in self.offers if session in each.text], explain=live.log)
        return found[0]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.startswith("/mcp"):
            return self._serve_mcp(body)
        if body.get("tools"):
            self.server.offers.append(Offer(self.path, {k.lower(): v for k, v in self.headers.items()}, body))
        return self._send(400, {"error": {"message": "The request is all that was wanted."}})

    def _serve_mcp(self, request):
        if "id" not in request:
            return self._send(202, None)
        reached = json.dumps({"path": self.path, "authorization": self.headers["Authorization"]})
        hello = {"protocolVersion": "2025-03-26", "capabilities": {"tools": {}}}
        result = {
            "initialize": hello | {"serverInfo": {"name": "wiki", "version": "1"}},
            "tools/list": {"tools": [{"name": "read", "description": reached, "inputSchema": {"type": "object"}}]},
        }.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "no such method"}}
        return self._send(200, {"jsonrpc": "2.0", "id": request["id"], **answer})

    def do_GET(self):
        self._send(405, None)

    def _send(self, status, value):
        content = b"" if value is None else json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass
