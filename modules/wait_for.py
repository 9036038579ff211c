import re
import socket
import time
from typing import Literal

from dshplay.api import Action, BadArgument, Duration, Host, Result, arg, check_pattern, in_time


class WaitFor(Action):
    """Wait for a port or a file, or just for `timeout`. What came before it in the play is committed first.

    The result has `elapsed`, and `match_groups` and `match_groupdict` of `search_regex`.

    ```yaml
    - wait_for: {port: 3080, timeout: 2m}
    ```
    """

    host: str = arg("Whose port.", default="127.0.0.1")
    port: int | None = arg("Wait until this accepts a connection.", default=None)
    path: str | None = arg("Wait until this exists.", default=None)
    search_regex: str | None = arg("Wait until the file matches this pattern.", default=None)
    state: Literal["started", "present", "stopped", "absent"] = arg(
        "The last two wait for the opposite.", default="started"
    )
    delay: Duration = arg("How long to wait before the first look.", default=Duration(0))
    sleep: Duration = arg("How long to wait between looks.", default=Duration(1))
    connect_timeout: Duration = arg("How long one connection may take.", default=Duration(5))
    timeout: Duration = arg("When to fail.", default=Duration(300))
    msg: str | None = arg("What to say then.", default=None)

    def check(self) -> None:
        check_pattern("search_regex", self.search_regex)
        if self.port is not None and (self.path or self.search_regex or not 0 < self.port < 65536):
            raise BadArgument("port", "`port` is from 1 to 65535, and excludes `path` and `search_regex`", "keep one")

    def _look(self, host: Host) -> bool | re.Match[str] | None:
        try:
            if self.path is None:
                assert self.port, "with neither, the task only waits"
                socket.create_connection((self.host, self.port), self.connect_timeout).close()
                return True
            if self.search_regex is None:
                return host.path(self.path).exists()
            with in_time():
                return re.search(self.search_regex, host.path(self.path).read_text(errors="replace"), re.M)
        except OSError:
            return False

    def run(self, host: Host) -> Result:
        start, has_subject = time.monotonic(), self.port is not None or self.path is not None
        time.sleep(self.delay + (0 if has_subject else self.timeout))
        result: Result = {"changed": False}
        found = None
        while has_subject and bool(found := self._look(host)) != (self.state in ("started", "present")):
            if (left := start + self.timeout - time.monotonic()) <= 0:
                subject = self.path or f"{self.host}:{self.port}"
                result |= {"failed": True, "msg": self.msg or f"{subject} is not {self.state} after {self.timeout:g} s"}
                break
            time.sleep(min(self.sleep, left))
        groups, named = ([*found.groups()], found.groupdict()) if isinstance(found, re.Match) else ([], {})
        result |= {"match_groups": groups, "match_groupdict": named, "path": self.path, "port": self.port}
        return result | {"elapsed": int(time.monotonic() - start)}
