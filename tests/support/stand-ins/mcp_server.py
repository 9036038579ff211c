"""An MCP server with one tool, named by its first argument.

A call makes the file `began`, and lasts until the file `until` exists, or for `seconds`.
"""

import json
import os
import signal
import sys
import time

# If the harness is killed during a call, end with no traceback, which tests would take for one of dshplay's.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)

for line in sys.stdin:
    request = json.loads(line)
    method, given = request.get("method"), request.get("params", {})
    if method == "tools/call":
        arguments = given["arguments"]
        open(arguments["began"], "w").close()
        deadline = time.monotonic() + arguments["seconds"]
        while not os.path.exists(arguments["until"]) and time.monotonic() < deadline:
            time.sleep(0.05)
    results = {
        "initialize": {
            "protocolVersion": given.get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "s", "version": "1"},
        },
        "tools/list": {"tools": [{"name": sys.argv[1], "description": "A tool.", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "the server has answered"}]},
    }
    if "id" in request:
        answer = {"result": results[method]} if method in results else {"error": {"code": -32601, "message": method}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
