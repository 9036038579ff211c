"""An MCP server with one tool, on standard input and output. Put your own servers in its place."""

import json
import sys

RULES = "Every change comes with a test, and with a message that says why."
RESULTS = {
    "initialize": {
        "protocolVersion": "2025-03-26",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "handbook", "version": "1.0.0"},
    },
    "tools/list": {"tools": [{"name": "rules", "description": "The team's rules.", "inputSchema": {"type": "object"}}]},
    "tools/call": {"content": [{"type": "text", "text": RULES}]},
    "ping": {},
}

for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        method = request["method"]
        answer = {"result": RESULTS[method]} if method in RESULTS else {"error": {"code": -32601, "message": method}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
