"""Shows what a task changed, as a diff that holds no secret."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress

from dshplay.errors import Problem
from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.writer import dump
from dshplay.secrets import MASK, Secrets, mask_shapes
from dshplay.secrets.shapes import mask_random_words
from dshplay.stage import excerpts
from dshplay.stage.entries import Draft, Entry, Write
from dshplay.stage.files import Files

_SECRET_FILE = (
    r"\.env(?:\..*)?|.*\.env|\.credentials\.yaml|\.npmrc|\.netrc|\.pgpass|\.git-credentials|id_\w+|.*\.(?:pem|key)"
)
_LARGEST = 1024 * 1024


def net_changes(writes: list[Write]) -> list[Write]:
    """One write for each path, from its first state to its last."""
    merged: dict[object, Write] = {}
    for write in writes:
        if write.shown:
            merged[write.path] = write._replace(before=merged.get(write.path, write).before)
    return [write for write in merged.values() if write.before != write.after]


def _attributes(entry: Entry) -> str:
    if entry.kind in ("absent", "link"):
        return f"{entry.kind} {entry.target}".strip()
    return f"{entry.kind}, mode {entry.mode:04o}" + (", owner {}:{}".format(*entry.owner) if entry.owner else "")


def _content(stage: Files, write: Write, entry: Entry) -> bytes:
    if entry.data is not None:
        return entry.data.content if isinstance(entry.data, Draft) else entry.data
    return stage.disk_content(write.path) if entry.kind == "file" and write.path.is_file() else b""


def _changed_patches(before: Entry, after: Entry) -> tuple[bytes, bytes] | None:
    """The text of what has changed in a long patch file. None for any other file."""
    if not isinstance(after.data, Draft):
        return None
    old = before.data.value if isinstance(before.data, Draft) else after.data.replaced
    new = after.data.value
    if not (isinstance(old, list) and isinstance(new, list) and excerpts.is_long(old)):
        return None
    was, now = (dump(each).encode(errors="replace") if each else b"" for each in excerpts.changed_patches(old, new))
    return was, now


def _is_like(line: str, masked: str) -> bool:
    """Whether a line differs from a masked one only where that has its secrets."""
    return line.startswith(masked.partition(MASK)[0]) and line.endswith(masked.rpartition(MASK)[2])


def _masked(lines: list[str], secrets: Secrets, is_private: bool) -> Iterator[str]:
    """The lines of a diff without their secrets, also those of an earlier run, which this one was not told of."""
    masked = [(line[0], mask_shapes(secrets.mask(line[1:]))) for line in lines]
    replacements = {text for sign, text in masked if sign == "+" and MASK in text}
    for sign, text in masked:
        if sign == "-":
            text = max((new for new in replacements if _is_like(text, new)), key=len, default=text)
        if is_private and sign != "+":
            text = mask_random_words(text)
        # In a file, unlike on a command line, `password=two words` is one value.
        yield sign + re.sub(rf"^(\s*[\w.]+ ?= ?{re.escape(MASK)}) .*", r"\1", text)


def unified(name: str, before: bytes, after: bytes, secrets: Secrets, is_private: bool = False) -> Iterator[str]:
    """`is_private` says that the file's mode keeps others out, so it may hold secrets under any name."""
    from difflib import unified_diff  # start-up cost

    if b"\0" in before + after or max(len(before), len(after)) > _LARGEST:
        yield f"{name}: binary or large content changed"
        return
    if name.lower().endswith((".yml", ".yaml", ".json")):
        for content in (before, after):
            with suppress(Problem):
                secrets.add_named(parse(name, content).value)
    old, new = (content.decode(errors="replace").splitlines(keepends=True) for content in (before, after))
    lines = [line.rstrip("\r\n") for line in unified_diff(old, new, f"before: {name}", f"after: {name}")]
    yield from lines[:2]
    yield from _masked(lines[2:], secrets, is_private)


def describe(stage: Files, write: Write, secrets: Secrets) -> Iterator[str]:
    path, before, after = write.path, write.before, write.after
    if _attributes(before) != _attributes(after):
        yield f"{path}: {_attributes(before)} -> {_attributes(after)}"
    if after.data is None or after.data is before.data:
        return
    is_private = any(entry.kind == "file" and not entry.mode & 0o077 for entry in (before, after))
    is_hidden = after.data.private if isinstance(after.data, Draft) else is_private
    not_shown = f"{path}: content changed (private, so not shown)"
    if is_hidden or re.fullmatch(_SECRET_FILE, path.name.lower()):
        yield not_shown
        return
    parts = _changed_patches(before, after)
    old, new = parts or (_content(stage, write, before), _content(stage, write, after))
    if b"PRIVATE KEY--" in old + new:
        yield not_shown
    else:
        yield from [f"{path}: long, so only the changed parts are shown, without their comments"] * bool(parts)
        yield from unified(str(path), old, new, secrets, is_private)
