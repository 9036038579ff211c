"""The layout of `.credentials.yaml`. Nothing here may quote a value."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dshplay.errors import Problem
from dshplay.harness.syntax.document import Document

_NEAR_REFS = ("refs", "ref", "keys", "credentials", "secrets")


def faults(document: Document) -> Iterator[Problem]:
    root, value = document.root, document.value
    if root is None or value in (None, {}):
        return
    refs = root.get("refs")
    if not isinstance(value, dict) or value.get("version") != 1:
        # The harness itself converts a file that is nothing but names and values.
        if not (
            isinstance(value, dict) and "version" not in value and all(isinstance(each, str) for each in value.values())
        ):
            fix = "write `version: 1`, and put the keys under `refs:`"
            yield Problem("the credentials lack `version: 1`", fix, document.position(root), "bad-credentials")
        return
    for name, (key, item) in root.pairs().items():
        # A key that was pasted without a name is a mapping's key here, so the name is not shown either.
        if name not in ("version", "refs", "records") and (isinstance(item.value, str) or name.lower() in _NEAR_REFS):
            fix = "indent it under `refs:`" if isinstance(item.value, str) else "name it `refs`"
            yield Problem("the harness ignores this key", fix, document.position(key), "stray-credential")
    if refs and not isinstance(refs.value, dict | None):
        yield Problem(
            "`refs` must map names to values", "write NAME: value", document.position(refs), "bad-credentials"
        )
    elif refs:
        for name, (key, item) in refs.pairs().items():
            if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
                yield Problem(
                    "this is not a variable name",
                    "use letters, digits and _",
                    document.position(key),
                    "bad-credentials",
                )
            elif not (isinstance(item.value, str) and item.value):
                yield Problem(
                    f"{name} is empty or not text",
                    "quote its value, or remove it",
                    document.position(item),
                    "bad-credentials",
                )
