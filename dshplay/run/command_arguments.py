"""What `command` and `shell` share."""

import time
from collections.abc import Callable
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

from dshplay.errors import Problem
from dshplay.language.arguments import Arguments, Duration, arg
from dshplay.run.host import Host, Result
from dshplay.system import programs


def _times(start: float, end: float) -> Result:
    from datetime import datetime  # start-up cost

    first, last = datetime.fromtimestamp(start), datetime.fromtimestamp(end)
    return {"start": str(first), "end": str(last), "delta": str(last - first)}


class Running(Arguments):
    chdir: str | None = arg("The directory to run it in.", default=None)
    creates: str | None = arg("Do not run it if a path matches this pattern.", default=None)
    removes: str | None = arg("Run it only if a path matches this pattern.", default=None)
    env: dict[str, str] = arg("More environment variables.", default={})
    stdin: str | None = arg("Its input.", default=None)
    stdin_add_newline: bool = arg("End the input with a newline.", default=True)
    strip_empty_ends: bool = arg("Drop the newlines at the end of its output.", default=True)
    timeout: Duration = arg("When to end it and fail.", default=Duration(1800))

    def _exists(self, host: Host, name: str) -> bool:
        path = host.path(self.chdir or ".") / Path(host.expand(name)).expanduser()
        found = [Path(path.anchor)]
        for part in path.parts[1:]:
            if {*part} & {*"*?["}:
                inside = (each / entry for each in found for entry in host.listdir(each))
                found = [
                    each for each in inside if fnmatch(each.name, part) and (each.name[0] != "." or part[0] == ".")
                ]
            else:
                found = [each / part for each in found]
        return any(map(host.exists, [path, *found]))

    def needed(self, host: Host) -> bool:
        done = self.creates is not None and self._exists(host, self.creates)
        return not done and (self.removes is None or self._exists(host, self.removes))

    def skipped_result(self) -> Result:
        return self._result(programs.Finished(0, "", "")) | dict.fromkeys(("start", "end", "delta"))

    def execute(self, host: Host, argv: list[str], converse: Callable[..., programs.Finished] | None = None) -> Result:
        host.refuse_secrets(argv, "`env` or `stdin`")
        env, cwd = {"DSH_HOME": str(host.layout.home), **host.environment, **self.env}, host.path(self.chdir or ".")
        stdin = "" if self.stdin is None else self.stdin + "\n" * self.stdin_add_newline
        start = time.time()
        try:
            finished = (converse or partial(programs.run, stdin=stdin))(argv, env=env, cwd=cwd, timeout=self.timeout)
        except Problem as problem:
            if converse or not (isinstance(problem.__context__, OSError) and problem.__context__.errno):
                raise
            return self._result(programs.Finished(problem.__context__.errno, "", "")) | {
                "msg": str(problem),
                "changed": False,
            }
        if finished.is_cut:
            host.warn(f"only the last {programs.MAX_OUTPUT >> 20} MiB of the command's output were kept")
        return self._result(finished) | _times(start, time.time())

    def _result(self, finished: programs.Finished) -> Result:
        result: Result = {"rc": finished.rc, "failed": finished.rc != 0}
        for name, text in (("stdout", finished.stdout), ("stderr", finished.stderr)):
            result[name] = text.rstrip("\n") if self.strip_empty_ends else text
            result[f"{name}_lines"] = result[name].splitlines()
        return result | {"msg": f"the command exited with {finished.rc}" if finished.rc else ""}
