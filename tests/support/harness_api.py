"""The harness's own web API, as its page uses it."""

import http.client
import json
import uuid
from urllib.parse import urlsplit


class Api:
    def __init__(self, login_url, connect=None):
        address = urlsplit(login_url)
        self.netloc, self.cookie = address.netloc, ""
        self._connect = connect or (lambda: http.client.HTTPConnection(self.netloc, timeout=60))
        self.cookie = self.request("GET", f"/?{address.query}")[1]["set-cookie"].partition(";")[0]

    def request(self, method, path, body=None, **headers):
        connection = self._connect()
        try:
            defaults = {"Cookie": self.cookie, "Content-Type": "application/json", "Host": self.netloc}
            connection.request(method, path, None if body is None else json.dumps(body), defaults | headers)
            response = connection.getresponse()
            return response.status, response.headers, response.read()
        finally:
            connection.close()

    def attempt(self, method, **args):
        message = {"type": "client-request", "rpcId": "1", "method": method, "payload": {"args": args}}
        status, _, body = self.request("POST", f"/api/{method}", message)
        assert status == 200, (method, status, body)
        return json.loads(body)["result"]

    def call(self, method, **args):
        result = self.attempt(method, **args)
        assert result["ok"], result
        return result.get("value")

    def create(self, cwd, session=None):
        return self.call("session/create", request={"cwd": str(cwd)} | ({"sessionId": session} if session else {}))[
            "sessionId"
        ]

    def prompt(self, session, text):
        content = [{"type": "text", "text": text}]
        self.call(
            "session/prompt",
            request={"sessionId": session, "requestId": str(uuid.uuid4()), "mode": "queue", "content": content},
        )

    def sessions(self):
        return {row["sessionId"]: row for row in self.call("session/list", _request={})["items"]}

    def rows(self):
        return {
            entry["entryId"].removeprefix("include:"): entry for entry in self.call("pluginInventory/list")["entries"]
        }
