import re
from typing import Literal

from dshplay.api import BadArgument, Host, Module, Replacing, Result, arg, check_pattern, in_time


class LineInFile(Replacing, Module):
    """Make sure that a text file has a line, or does not.

    The result's `msg` says what was done, and with `absent` its `found` is the number of lines removed.

    ```yaml
    - lineinfile: {path: ~/.profile, regexp: ^export EDITOR=, line: export EDITOR=vi, create: true}
    ```
    """

    path: str = arg("The file on the host.", aliases=("dest", "name"))
    line: str | None = arg("The line.", default=None, aliases=("value",))
    state: Literal["present", "absent"] = arg("`absent` removes every line that matches.", default="present")
    regexp: str | None = arg("Replace the last line that matches this pattern.", default=None, aliases=("regex",))
    search_string: str | None = arg("Replace the last line that holds this text.", default=None)
    backrefs: bool = arg("`line` may use the groups of `regexp`. Without a match nothing changes.", default=False)
    insertafter: str | None = arg("Put a new line after the last match of this, or at `EOF`.", default=None)
    insertbefore: str | None = arg("Put a new line before the last match of this, or at `BOF`.", default=None)
    firstmatch: bool = arg("Take the first match in place of the last.", default=False)
    create: bool = arg("Make the file if it is missing.", default=False)

    def check(self) -> None:
        super().check()
        for name in ("regexp", "insertafter", "insertbefore"):
            check_pattern(name, getattr(self, name))
        if self.line is None and (self.state == "present" or self.regexp is self.search_string is None):
            raise BadArgument("line", "`line` is missing", "add it")
        if self.backrefs and self.regexp is None:
            raise BadArgument("backrefs", "`backrefs` needs `regexp`", "add it")
        for one, other in (("regexp", "search_string"), ("insertafter", "insertbefore")):
            if None not in (getattr(self, one), getattr(self, other)):
                raise BadArgument(other, f"`{one}` and `{other}` exclude each other", "keep one")

    def run(self, host: Host) -> Result:
        path = host.path(self.path)
        content = host.read(path)
        if content is None:
            if self.state == "absent":
                return {"found": 0}
            if not self.create:
                raise BadArgument("path", f"{path} does not exist", "add `create: true`")
            host.mkdir(path.parent)
        before = re.findall(r"[^\n]*\n|[^\n]+", (content or b"").decode(errors="surrogateescape"))
        with in_time():
            lines = self._with_line(before) if self.state == "present" else self._without(before)
        result = self.replace(host, path, "".join(lines).encode(errors="surrogateescape"))
        if self.mode is None and host.secrets.appear_in((self.line or "").encode()) and self.state == "present":
            host.set_attributes(path, host.stat(path).mode & 0o700)
        self.set_attributes(host, path)
        removed = len(before) - len(lines)
        did = f"{removed} line(s) removed" if removed > 0 else "line added" if removed else "line replaced"
        result |= {"msg": did if lines != before else "", "backup": result.get("backup_file", "")}
        return result | ({"found": removed} if self.state == "absent" else {})

    def _pattern(self) -> str | None:
        return self.regexp if self.search_string is None else re.escape(self.search_string)

    def _without(self, lines: list[str]) -> list[str]:
        if (pattern := self._pattern()) is None:
            return [each for each in lines if each.rstrip("\r\n") != self.line]
        return [each for each in lines if not re.search(pattern, each)]

    def _find(self, lines: list[str], pattern: str | None) -> int | None:
        found = [number for number, each in enumerate(lines) if pattern is not None and re.search(pattern, each)]
        return found[0 if self.firstmatch else -1] if found else None

    def _with_line(self, lines: list[str]) -> list[str]:
        line, at = self.line or "", self._find(lines, self._pattern())
        if self.backrefs:
            if at is None or not (match := re.search(self.regexp or "", lines[at])):
                return lines
            line = match.expand(line)
        if at is None:
            at = self._find(lines, rf"\A{re.escape(line)}[\r\n]*\Z")
        if at is not None:
            if lines[at] == line + "\r\n":
                return lines
            return [*lines[:at], line.removesuffix("\n") + "\n", *lines[at + 1 :]]
        if "BOF" in (self.insertbefore, self.insertafter):
            at = 0
        elif (after := self._find(lines, None if self.insertafter == "EOF" else self.insertafter)) is not None:
            at = after + 1
        elif (at := self._find(lines, self.insertbefore)) is None:
            at = len(lines)
        return [*(each.removesuffix("\n") + "\n" for each in lines[:at]), line + "\n", *lines[at:]]
