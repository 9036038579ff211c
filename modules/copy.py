import json
import os
from pathlib import Path

from dshplay.api import BadArgument, Controller, Host, Mode, Module, Placing, Result, Upload, arg, as_tested, as_written


def _fetch(src: str, controller: Controller) -> Upload:
    upload = controller.upload(src)
    return upload._replace(name="") if src.endswith("/") else upload


class Copy(Placing, Module):
    """Put a file or directory from the controller, or given text, on the host.

    A file that holds a known secret is private unless `mode` says otherwise. The result has `dest`, `checksum` and
    the keys of a `file` task's.

    ```yaml
    - copy: {src: AGENTS.md, dest: "{{ dsh_home }}/AGENTS.md"}
    ```
    """

    src: Upload | str | None = arg(
        "A path beside the playbook, or in `files/`. A directory with a closing `/` stands for what it holds.",
        default=None,
        fetch=_fetch,
    )
    content: str | bool | dict[str, object] | list[object] | None = arg(
        "The text itself. Other data is written as JSON.", default=None
    )
    remote_src: bool = arg("`src` is a path on the host.", default=False)
    directory_mode: Mode | None = arg("The mode of the directories that it makes.", default=None)

    def check(self) -> None:
        super().check()
        if (self.src is None) == (self.content is None):
            raise BadArgument("dest", "`copy` needs one of `src` and `content`", "give exactly one")
        if self.directory_mode and self.directory_mode.text == "preserve":
            raise BadArgument("directory_mode", "`preserve` is only for `mode`", "give the mode")

    def new_directory_mode(self) -> Mode | None:
        return self.directory_mode

    def run(self, host: Host) -> Result:
        if isinstance(self.src, str):
            return self._copy_on_host(host, self.src)
        if self.src is None:
            is_text = isinstance(self.content, str | bool)
            text = str(self.content) if is_text else json.dumps(as_tested(self.content))
            return self._put_file(host, None, text.encode(), None)
        if self.src.content is not None:
            return self._put_file(host, self.src.name, self.src.content, self.src.modes.get(""))
        top = host.path(self.dest) / self.src.name
        for directory in ("", *self.src.directories):
            self._put_directory(host, top / directory)
        for name, content in self.src.files.items():
            self.place(host, top / name, content, self.src.modes.get(name))
        return {"dest": os.path.join(as_written(host, self.dest), "")}

    def _put_file(self, host: Host, name: str | None, content: bytes, mode: int | None) -> Result:
        dest = self.destination(host, name)
        return {"dest": as_written(host, dest), **self.place(host, host.path(dest), content, mode)}

    def _put_directory(self, host: Host, path: Path) -> None:
        self.make_directory(host, path, self.directory_mode)
        self.set_attributes(host, path, with_mode=False)

    def _copy_on_host(self, host: Host, src: str) -> Result:
        source = host.path(src)
        if not host.exists(source):
            raise BadArgument("src", f"{source} does not exist", "create it first, or leave out `remote_src`")
        if host.stat(source).kind != "directory":
            return self._put_file(host, source.name, host.read(source) or b"", host.stat(source).mode)
        top = host.path(self.dest) / ("" if src.endswith("/") else source.name)
        if host.resolve(top).is_relative_to(host.resolve(source)):
            raise BadArgument("dest", f"{top} is inside {source}", "name another directory")
        self._copy_tree(host, host.resolve(source), top)
        return {"dest": as_written(host, self.dest)}

    def _copy_tree(self, host: Host, source: Path, dest: Path) -> None:
        """Copy what is on the host. Links stay links, and what is new has the mode of its source."""
        entry, is_new = host.stat(source, follow=False), not host.exists(dest)
        if entry.kind == "link":
            host.symlink(dest, entry.target)
        elif entry.kind == "directory":
            self._put_directory(host, dest)
            if is_new and not self.directory_mode:
                host.set_attributes(dest, entry.mode)
            for name in host.listdir(source):
                self._copy_tree(host, source / name, dest / name)
        else:
            content = host.read(source) or b""
            self.place(host, dest, content, entry.mode)
            if is_new and self.mode is None:
                host.set_attributes(dest, entry.mode & (0o700 if host.secrets.appear_in(content) else 0o7777))
