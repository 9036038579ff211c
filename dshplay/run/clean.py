"""The `clean` command on a host."""

from __future__ import annotations

from typing import Any

from dshplay.harness.layout import Layout
from dshplay.store import cleaning


def clean_store(layout: Layout, check: bool, unrecorded: bool) -> dict[str, Any]:
    """With `unrecorded`, also remove what was installed before the store kept records of its homes."""
    items = [*cleaning.releases(layout.home), *cleaning.old_code(layout.home), *cleaning.checkouts()]
    unused = [item for item in items if not item.user and (unrecorded or not item.unrecorded)]
    for item in () if check else unused:
        cleaning.remove(item)
    return {
        "removed": [item._asdict() for item in unused],
        "kept": [item._asdict() for item in items if item not in unused],
    }
