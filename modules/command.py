import os
import re
import shlex
from functools import partial

from dshplay.api import Action, BadArgument, Host, Result, Running, arg, check_pattern, programs


class Command(Running, Action):
    """Run a program, without a shell. What came before it in the play is committed first.

    It runs with `DSH_HOME` set to the play's home. Its result has `rc`, `stdout`, `stderr` and their `_lines`,
    `cmd`, `start`, `end` and `delta`. Of each stream, the last 16 MiB are kept.
    What it does cannot be rolled back. Others can read a command line, so a credential or a key is refused there.

    ```yaml
    - command: {argv: [git, init, notes], chdir: ~/work, creates: notes/.git}
    ```
    """

    free_form = "cmd"

    cmd: str | None = arg("The command line, split as a shell would split it.", default=None)
    argv: list[str] | None = arg("The command as a list, in which a variable always stays one word.", default=None)
    expand_argument_vars: bool = arg("Replace `$NAME` and a leading `~` in each word.", default=True)
    responses: dict[str, list[str]] = arg("Prompt pattern to answer, or to a list of answers in turn.", default={})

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
            check_pattern("responses", pattern)

    def run(self, host: Host) -> Result:
        argv = self._words()
        if self.expand_argument_vars:
            argv = [os.path.expanduser(host.expand(word)) for word in argv]
        if self.responses and os.name == "nt":
            raise BadArgument("responses", "`responses` needs a terminal, which it lacks on Windows", "use `stdin`")
        converse = partial(programs.converse, responses=self.responses) if self.responses else None
        return self.execute(host, argv, converse)

    def more_to_register(self, host: Host, result: Result) -> Result:
        return {"cmd": self._words()}
