import os
import re
import shlex
from fnmatch import filter as matching
from pathlib import Path

from dshplay.api import Action, BadArgument, Duration, Host, Result, arg, programs


class Command(Action):
    """Run a program, without a shell. What came before it in the play is committed first.

    It runs with `DSH_HOME` set to the play's home. Its result has `rc`, `stdout`, `stderr` and their `_lines`.
    Of each stream, the last 16 MiB are kept.
    What it does cannot be rolled back. Others can read a command line, so a credential or a key is refused there.

    ```yaml
    - command: {argv: [git, init, notes], chdir: ~/work, creates: notes/.git}
    ```
    """

    free_form = "cmd"

    cmd: str | None = arg("The command line, split as a shell would split it.", default=None)
    argv: list[str] | None = arg("The command as a list, in which a variable always stays one word.", default=None)
    chdir: str | None = arg("The directory to run it in.", default=None)
    creates: str | None = arg("Do not run it if this path exists. The last part may be a pattern.", default=None)
    removes: str | None = arg("Run it only if this path exists. The last part may be a pattern.", default=None)
    env: dict[str, str] = arg("More environment variables.", default={})
    stdin: str | None = arg("Its input; a newline is added.", default=None)
    responses: dict[str, list[str]] = arg("Prompt pattern to answer, or to a list of answers in turn.", default={})
    timeout: Duration = arg("When to end it and fail.", default=Duration(1800))

    def _words(self) -> list[str]:
        lexer = shlex.shlex(self.cmd or "", posix=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        lexer.escape = "" if os.name == "nt" else "\\"  # there it is part of a path
        try:
            return self.argv or list(lexer)
        except ValueError:
            raise BadArgument("cmd", "a quote in this command is not closed", "close it, or use `argv`") from None

    def check(self) -> None:
        if (self.cmd is None) == (self.argv is None) or not self._words():
            raise BadArgument("cmd", "`command` needs one of `cmd` and `argv`", "give exactly one")
        if self.cmd and any(re.match(r"(?:creates|removes|chdir)=", word) for word in self._words()):
            raise BadArgument("cmd", "key=value would be passed to the program", "put it under `args`")
        if self.responses and self.stdin is not None:
            raise BadArgument("stdin", "`stdin` and `responses` exclude each other", "keep one")
        for pattern in self.responses:
            try:
                re.compile(pattern)
            except re.error as error:
                raise BadArgument(
                    "responses", f"'{pattern}' is not a valid pattern: {error}", "escape it with \\"
                ) from None

    def _exists(self, host: Host, name: str) -> bool:
        path = host.path(self.chdir or ".") / Path(name).expanduser()
        return host.exists(path) or bool(matching(host.listdir(path.parent), path.name))

    def needed(self, host: Host) -> bool:
        done = self.creates is not None and self._exists(host, self.creates)
        return not done and (self.removes is None or self._exists(host, self.removes))

    def skipped_result(self) -> Result:
        return _result(0, "", "")

    def run(self, host: Host) -> Result:
        argv = self._words() if self.argv else [os.path.expanduser(word) for word in self._words()]
        host.refuse_secrets(argv, "`env` or `stdin`")
        env, cwd = {"DSH_HOME": str(host.layout.home), **self.env}, host.path(self.chdir or ".")
        if self.responses:
            if os.name == "nt":
                raise BadArgument("responses", "`responses` needs a terminal, which it lacks on Windows", "use `stdin`")
            finished = programs.converse(argv, self.responses, env=env, cwd=cwd, timeout=self.timeout)
        else:
            stdin = "" if self.stdin is None else self.stdin + "\n"
            finished = programs.run(argv, env=env, cwd=cwd, stdin=stdin, timeout=self.timeout)
        if finished.is_cut:
            host.warn(f"only the last {programs.MAX_OUTPUT >> 20} MiB of the command's output were kept")
        return _result(finished.rc, finished.stdout, finished.stderr)


def _result(rc: int, stdout: str, stderr: str) -> Result:
    result = {"rc": rc, "stdout": stdout.rstrip("\n"), "stderr": stderr.rstrip("\n"), "failed": rc != 0}
    result |= {"stdout_lines": stdout.splitlines(), "stderr_lines": stderr.splitlines()}
    return result | ({"msg": f"the command exited with {rc}"} if rc else {})
