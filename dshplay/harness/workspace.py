"""The settings in a profile's `pnpm-workspace.yaml` with which pnpm refuses to install anything."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dshplay.errors import Problem, did_you_mean
from dshplay.harness.packages import EXACT_VERSION
from dshplay.harness.syntax.document import Document, Node

_LISTS = ("packages", "minimumReleaseAgeExclude", "trustPolicyExclude", "onlyBuiltDependencies")
_MAPPINGS = ("allowBuilds", "overrides", "patchedDependencies", "catalog", "catalogs")
_TYPES = {
    **dict.fromkeys(_LISTS, (list, "a list")),
    **dict.fromkeys(_MAPPINGS, (dict, "a mapping")),
}
_MINUTES = r"\s*\+?\d[\d_]*\s*"  # pnpm takes the number in quotes too
_LINKERS = ("hoisted", "isolated", "pnp")
# These name packages, with exact versions or none.
_SELECTORS = ("minimumReleaseAgeExclude", "trustPolicyExclude", "allowBuilds")


def faults(document: Document) -> Iterator[Problem]:
    def refused(node: Node, why: str, fix: str) -> Problem:
        return Problem(f"pnpm refuses this: {why}", fix, document.position(node), "bad-workspace")

    root = document.root
    if root is None or root.value is None:
        return
    if not isinstance(root.value, dict):
        yield refused(root, "the file is not a mapping", "write each setting as `name: value`")
        return
    for name, (_, item) in root.pairs().items():
        if item.value is None or (isinstance(item.value, str) and "${" in item.value):  # pnpm expands that
            continue
        if name in _TYPES and not isinstance(item.value, _TYPES[name][0]):
            yield refused(item, f"{name} is not {_TYPES[name][1]}", f"make it {_TYPES[name][1]}")
        elif name == "minimumReleaseAge" and not re.fullmatch(_MINUTES, str(item.value)):
            yield refused(item, f"{name} is not a number of minutes", "write a whole number, such as 1440")
        elif name == "nodeLinker" and item.value not in _LINKERS:
            yield refused(item, "there is no such nodeLinker", did_you_mean(item.value, _LINKERS, "write hoisted"))
        elif name in _SELECTORS:
            for selector in item.keys or item.items:
                if _has_range(str(selector.value)):
                    fix = "name the package alone, or with exact versions, as in name@1.2.3"
                    yield refused(selector, f"{name} takes no version range, and has {selector.value}", fix)


def _has_range(selector: str) -> bool:
    _, at, versions = selector[1:].partition("@")
    is_address = ":" in selector
    exact = all(re.fullmatch(rf"[v=]?{EXACT_VERSION}", each.strip()) for each in versions.split("||"))
    return bool(at) and not is_address and not exact
