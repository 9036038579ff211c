"""A scripted model on loopback, for both of the harness's protocols. It judges from what it is sent."""

import json
import re
import threading
import time
import uuid
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def say(seconds=0, until=None):
    return {"seconds": seconds, "until": until}


def call(tool, **arguments):
    return {"tool": tool, "arguments": arguments}


def bash(command, **more):
    return call("bash", command=command, description="test", **more)


TRUNCATE, REFUSE = {"stop": "max_tokens"}, {"status": 400}


def _texts(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(block.get("text", "") for block in content)


class Request:
    def __init__(self, session, body, key=None):
        self.model, self.key = body.get("model"), key
        self.text = json.dumps([body.get("system"), body["messages"]])
        self.session, self.time, self.ended = session, time.time(), None
        self.tools = [tool.get("name") or tool["function"]["name"] for tool in body["tools"]]
        self.history = json.dumps(body["messages"])
        self.said = [_texts(each) for each in body["messages"] if each["role"] == "user"]
        # A prompt names its script as #name. Each answer since then has used up one step.
        self.script, self.step = None, 0
        for message in body["messages"]:
            if message["role"] == "user" and (named := re.findall(r"#([a-z]\w*)#", _texts(message))):
                self.script, self.step = named[-1], 0
            self.step += message["role"] == "assistant"
        self.session = session or self.script  # another provider is not told the session


class Model(ThreadingHTTPServer):
    request_queue_size = 200
    daemon_threads = True

    def __init__(self, address=("127.0.0.1", 0)):
        super().__init__(address, _Handler)
        self.url = "http://{}:{}".format(*self.server_address)
        self.scripts, self.requests, self.cut = {}, [], []
        self.revoked = {}  # for each key that it does not take, the requests that it has refused
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, name, *steps):
        """Returns the text of a prompt that runs it. After its steps the model just answers."""
        self.scripts[name] = steps
        return f"#{name}#"

    def of(self, session=None, script=None):
        return [
            each for each in list(self.requests) if session in (None, each.session) and script in (None, each.script)
        ]

    def finished(self, name):
        """The model has given this script's last answer."""
        steps = self.scripts[name]
        last = len(steps) - (bool(steps) and "seconds" in steps[-1])
        return any(each.step >= last and each.ended for each in self.of(script=name))

    def prompts(self, session):
        """The prompts in that session's history, in order, as the model last saw it."""
        return re.findall(r"#([a-z]\w*)#", "\n".join(self.of(session)[-1].said))

    def heard(self, session, text):
        return sum(each.count(text) for each in self.of(session)[-1].said) if self.of(session) else 0

    def answers(self, name):
        """How often each step was answered in full."""
        return Counter(each.step for each in self.of(script=name) if each.ended)


def _anthropic(step):
    usage = {"input_tokens": 1, "output_tokens": 1}
    yield {
        "type": "message_start",
        "message": {"id": "m", "type": "message", "role": "assistant", "content": [], "model": "m", "usage": usage},
    }
    if "tool" in step:
        block = {"type": "tool_use", "id": f"call_{uuid.uuid4().hex}", "name": step["tool"], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step["arguments"])}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "An answer."}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield None
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": step.get("stop", "tool_use" if "tool" in step else "end_turn")},
        "usage": usage,
    }
    yield {"type": "message_stop"}


def _openai(step):
    delta = {"role": "assistant", "content": "An answer."}
    if "tool" in step:
        function = {"name": step["tool"], "arguments": json.dumps(step["arguments"])}
        delta = {
            "role": "assistant",
            "tool_calls": [{"index": 0, "id": f"call_{uuid.uuid4().hex}", "type": "function", "function": function}],
        }
    yield {"choices": [{"index": 0, "delta": delta}]}
    yield None
    reason = "length" if "stop" in step else "tool_calls" if "tool" in step else "stop"
    yield {
        "choices": [{"index": 0, "delta": {}, "finish_reason": reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1},
    }
    yield "[DONE]"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body, model = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server
        request, step = None, {}
        if self.headers.get("x-deepseek-harness-compact"):
            step = model.scripts.get("compact", [{}])[0]
            request = Request("compaction", body | {"tools": [], "messages": []})
        elif body.get("tools"):
            key = self.headers.get("x-api-key") or self.headers.get("Authorization", "").removeprefix("Bearer ")
            request = Request(self.headers["x-deepseek-harness-session-id"], body, key)
            step = next(iter(model.scripts.get(request.script, ())[request.step :]), {})
            if key in model.revoked:
                model.revoked[key].append(request)
                request, step = None, {"status": 401}
        model.requests += [request] if request else []
        self.send_response(step.get("status", 200))
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        try:
            for frame in () if "status" in step else (_anthropic if self.path.endswith("/messages") else _openai)(step):
                self._pause(step) if frame is None else self._send(frame)
        except OSError:
            model.cut += [request] if request else []
        else:
            if request:
                request.ended = time.time()

    def _send(self, frame):
        event = f"event: {frame['type']}\n" if "type" in frame else ""
        self.wfile.write(f"{event}data: {frame if isinstance(frame, str) else json.dumps(frame)}\n\n".encode())

    def _pause(self, step):
        end = time.monotonic() + step.get("seconds", 0)
        while time.monotonic() < end or (step.get("until") and not step["until"]()):
            self.wfile.write(b": still here\n\n")
            time.sleep(0.02)

    def log_message(self, *_):
        pass
