"""Reads the controller's files for a playbook, and refuses those that would make it wait or never end."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.syntax.source import read_limited
from dshplay.language.plan import Upload

_MAX_UPLOAD = 512 * 1024 * 1024
_MAX_UPLOAD_ENTRIES = 100_000
_SPECIAL = {stat.S_IFIFO: "a FIFO", stat.S_IFSOCK: "a socket", stat.S_IFCHR: "a device", stat.S_IFBLK: "a device"}


def refuse_special(path: Path, fix: str = "name a regular file") -> None:
    """Refuse a FIFO, a socket or a device, since reading one may never end."""
    try:
        kind = _SPECIAL.get(stat.S_IFMT(path.stat().st_mode))
    except OSError:
        return  # reading it will say why
    if kind:
        raise Problem(f"{path} is {kind}, and only regular files can be read", fix, rule="unreadable-file")


def read_text_file(path: Path) -> bytes:
    """Read a playbook, a template or a file of variables. It may be a pipe that the user gave us, as `<(...)` is."""
    if str(path) not in ("/dev/stdin", "/dev/null") and str(path.parent) not in ("/dev/fd", "/proc/self/fd"):
        refuse_special(path)
    return read_limited(path)


def _entries(directory: Path, leave_out: tuple[str, ...]) -> Iterator[Path]:
    """Everything under a directory, through links."""
    waiting = [(directory, frozenset[Path]())]
    while waiting:
        folder, above = waiting.pop()
        if (real := folder.resolve()) in above:
            raise Problem(f"{folder} links to a directory that holds it", "remove the link", rule="unreadable-file")
        for path in (folder / name for name in os.listdir(folder) if name not in leave_out):
            yield path
            if path.is_dir():
                waiting.append((path, above | {real}))


def _files(source: Path, leave_out: tuple[str, ...]) -> dict[str, Path]:
    """The files to send, by their path inside the source."""
    if not source.is_dir():
        refuse_special(source)
        return {"": source}
    files = {}
    for count, path in enumerate(_entries(source, leave_out), 1):
        if count > _MAX_UPLOAD_ENTRIES:
            message = f"{source} holds more than {_MAX_UPLOAD_ENTRIES:,} files and directories"
            raise Problem(message, "send it as an archive", rule="too-large")
        if not path.is_dir():
            refuse_special(path, "move it out of this directory")
            files[path.relative_to(source).as_posix()] = path
    return files


def read_upload(source: Path, leave_out: tuple[str, ...]) -> Upload:
    try:
        files = _files(source, leave_out)
        if sum(each.stat().st_size for each in files.values()) > _MAX_UPLOAD:
            message = f"{source} is larger than {_MAX_UPLOAD >> 20} MiB"
            raise Problem(message, "fetch it on the host with `command`", rule="too-large")
        contents = {name: each.read_bytes() for name, each in sorted(files.items())}
        executable = frozenset(name for name, each in files.items() if each.stat().st_mode & 0o100)
        modes = {name: stat.S_IMODE(each.stat().st_mode) for name, each in files.items()}
        inside = _entries(source, leave_out) if source.is_dir() else ()
        directories = sorted(each.relative_to(source).as_posix() for each in inside if each.is_dir())
    except OSError as error:
        raise Problem(f"cannot read {error.filename}: {error.strerror}", "check it", rule="unreadable-file") from None
    return Upload(os.path.basename(os.path.abspath(source)), contents, executable, tuple(directories), modes)
