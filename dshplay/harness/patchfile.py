"""The shapes of patch file that the harness refuses to boot with."""

from __future__ import annotations

from collections.abc import Iterator

from dshplay.errors import Problem
from dshplay.harness.composition import Patch, child_entries
from dshplay.harness.syntax.document import Document, Node


def fatal_shapes(document: Document) -> Iterator[Problem]:
    root = document.root
    if root is None or root.value is None:
        yield Problem("the patch file holds no list", "add a line with `[]`", document.position(root), "empty-file")
    elif not isinstance(root.value, list):
        fix = "start each patch with `- `"
        yield Problem("a patch file must be a list of patches", fix, document.position(root), "not-a-list")
    else:
        for patch in root.items:
            yield from _patch_shapes(document, patch)


def _patch_shapes(document: Document, patch: Node) -> Iterator[Problem]:
    if not isinstance(patch.value, dict):
        fix = "remove it, or write `- id: ...`"
        yield Problem("this item is not a mapping, so it is not a patch", fix, document.position(patch), "not-a-patch")
    elif (insert := patch.get("insert")) and insert.value is not None:
        if isinstance(insert.value, list):
            yield from _entry_shapes(document, insert)
        else:
            fix = "start each row under it with `- `"
            yield Problem("`insert` must be a list of rows", fix, document.position(insert), "bad-insert")


def _entry_shapes(document: Document, entries: Node) -> Iterator[Problem]:
    for entry in entries.items:
        if entry.value is None:
            yield Problem("this row is empty", "remove the lone `-`", document.position(entry), "bad-insert")
        elif child_entries(entry.value) and (children := entry.get("config")):
            yield from _entry_shapes(document, children)


def patches_of(document: Document) -> list[Patch]:
    for problem in fatal_shapes(document):
        raise problem
    patches: list[Patch] = document.value
    return patches
