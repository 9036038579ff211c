"""A program that posts one alert. It reads `url`, `alert` and `seconds` as JSON on standard input.

As a process of its own it can be ended at any moment, even inside a name lookup, and the keeper never loads TLS.
It prints why it has failed, and never any part of the address, which is a secret.
"""

from __future__ import annotations

import base64
import http.client
import json
import os
import ssl
import sys
import threading
from typing import Any
from urllib import error, parse, request

# The statuses that blame the alert itself, and our exit status for them: sysexits.h's EX_DATAERR.
_BAD_ALERT, _EX_DATAERR = (400, 413, 415, 422), 65


class _NoRedirects(request.HTTPRedirectHandler):
    """A redirected POST would be repeated without its body, and pass for delivered."""

    def redirect_request(self, *_: Any, **__: Any) -> None:
        return None


def _request(url: str, alert: dict[str, Any]) -> request.Request:
    headers = {"Content-Type": "application/json", "User-Agent": "dshplay", "Idempotency-Key": alert["id"]}
    parts = parse.urlsplit(url)
    login, _, server = parts.netloc.rpartition("@")
    if login:
        pair = parse.unquote_to_bytes(login if ":" in login else f"{login}:")
        headers["Authorization"] = f"Basic {base64.b64encode(pair).decode()}"
    return request.Request(parts._replace(netloc=server).geturl(), json.dumps(alert).encode(), headers)


def _cause(failure: object) -> str:
    if isinstance(failure, error.URLError):
        return _cause(failure.reason)
    if isinstance(failure, ssl.SSLError):
        return f"TLS: {failure.reason}"  # its own text names the host
    return getattr(failure, "strerror", None) or type(failure).__name__


def post(url: str, alert: dict[str, Any]) -> int:
    try:
        request.build_opener(_NoRedirects).open(_request(url, alert)).close()
    except error.HTTPError as refusal:
        print(f"the webhook answered with the status {refusal.code}")
        return _EX_DATAERR if refusal.code in _BAD_ALERT else 1
    except (OSError, ValueError, http.client.HTTPException) as failure:
        print(f"the webhook could not be reached: {_cause(failure)}")
        return 1
    return 0


if __name__ == "__main__":
    order = json.load(sys.stdin)
    # The keeper ends us sooner, unless it has gone itself.
    watchdog = threading.Timer(order["seconds"] + 30, os._exit, [1])
    watchdog.daemon = True
    watchdog.start()
    sys.exit(post(order["url"], order["alert"]))
