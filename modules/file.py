from pathlib import Path
from typing import Literal

from dshplay.api import Attributes, BadArgument, Host, Module, Result, arg, as_written, describe_file


class File(Attributes, Module):
    """Make a directory, an empty file or a link, remove a path, or set its mode and owner.

    The result has `path` and `dest`, which are the same, `state`, `mode`, `size`, `owner`, `group`, `uid` and `gid`.

    ```yaml
    - file: {path: ~/work, state: directory, mode: 0750}
    ```
    """

    path: str = arg("The path on the host.", aliases=("dest", "name"))
    state: Literal["file", "directory", "touch", "link", "absent"] | None = arg(
        "`file` must exist already. `touch` creates a missing file and leaves times alone. By default, what is there.",
        default=None,
    )
    src: str | None = arg("What a link points to.", default=None)
    force: bool = arg("Let a link replace a file or an empty directory, or point to nothing.", default=False)
    recurse: bool = arg("Set the mode and owner of all that a directory holds.", default=False)
    modification_time: Literal["preserve"] = arg("Times are always left alone.", default="preserve")
    access_time: Literal["preserve"] = arg("Times are always left alone.", default="preserve")

    def check(self) -> None:
        if self.mode and self.mode.text == "preserve":
            raise BadArgument("mode", "`preserve` is only for `copy` and `template`", "give the mode")
        if not self.path.strip():
            raise BadArgument("path", "`path` is empty", "check the variable that it comes from")
        if (self.state == "link") != (self.src is not None):
            raise BadArgument("src", "`src` and `state: link` go together", "give both, or neither")

    def run(self, host: Host) -> Result:
        path = host.path(self.path)
        if self.state == "absent":
            if host.resolve(Path.home()).is_relative_to(host.resolve(path, follow=False)):
                raise BadArgument(
                    "path", f"{path} holds the user's whole home", "check the variable that it comes from"
                )
            host.remove(path)
        elif self.state == "directory" or (self.recurse and self.state is None and not host.exists(path)):
            self.make_directory(host, path, self.mode)
        elif self.src is not None:
            self._link(host, path, str(Path(as_written(host, self.src))))
        elif self.state == "touch" and not host.exists(path):
            host.write(path, b"")
        elif not host.exists(path) or (self.state == "file" and host.stat(path).kind == "directory"):
            raise BadArgument("path", f"{path} is not an existing file", "use `state: touch` or `state: directory`")
        if host.exists(path):
            self._set(host, path)
        return dict.fromkeys(("path", "dest"), as_written(host, self.path))

    def more_to_register(self, host: Host, result: Result) -> Result:
        found = describe_file(host, host.path(self.path), follow=self.src is None)
        return found | ({"src": as_written(host, self.src)} if self.src else {})

    def _link(self, host: Host, path: Path, target: str) -> None:
        kind = host.stat(path, follow=False).kind
        if kind == "directory" and host.listdir(path):
            raise BadArgument("path", f"{path} is a directory, and not empty", "remove it first")
        if kind not in ("link", "absent") and not self.force:
            raise BadArgument("path", f"{path} is a {kind}", "add `force: true`")
        if not self.force and not host.exists(path.parent / target):
            raise BadArgument("src", f"{target} does not exist", "create it first, or add `force: true`")
        host.symlink(path, target)

    def _set(self, host: Host, path: Path) -> None:
        self.set_attributes(host, path)
        for name in host.listdir(path) if self.recurse else ():
            if host.stat(path / name, follow=False).kind != "link":
                self._set(host, path / name)
