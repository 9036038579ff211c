"""Opening an address that holds a secret in the user's browser.

A browser gets its address on a command line, which other users can read. So it is given a link that works once.
"""

import os
import sys
import time
import webbrowser
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from socketserver import TCPServer
from threading import Thread

_LINK_SECONDS = 60


def open_privately(address: str) -> Callable[[], None] | None:
    """Returns what waits until the link has been used or has expired. None if there is no browser."""
    # Without a screen, Python would pick a text browser, in which the page does not work.
    if sys.platform == "linux" and not os.environ.keys() & {"BROWSER", "DISPLAY", "WAYLAND_DISPLAY"}:
        return None
    try:
        browser = webbrowser.get()
    except webbrowser.Error:
        return None
    unused = {f"/{os.urandom(16).hex()}"}

    class Redirect(BaseHTTPRequestHandler):
        timeout = 2  # a browser also opens connections on which it sends nothing

        def do_GET(self) -> None:
            if self.path not in unused:
                return self.send_error(404)
            unused.clear()
            self.send_response(302)
            self.send_header("Location", address)
            self.send_header("Content-Length", "0")
            return self.end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = TCPServer(("127.0.0.1", 0), Redirect)
    server.timeout = 1
    link = f"http://127.0.0.1:{server.server_address[1]}{next(iter(unused))}"

    def serve() -> None:
        deadline = time.monotonic() + _LINK_SECONDS
        with server:
            while unused and time.monotonic() < deadline:
                server.handle_request()
        if unused:
            print("No browser came for the page. --print shows its address.", file=sys.stderr)

    serving = Thread(target=serve, daemon=True)
    serving.start()
    Thread(target=browser.open, args=(link,), daemon=True).start()  # some do not return until they are closed
    return serving.join
