"""Naming and writing the files that a service manager reads."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

from dshplay import resources
from dshplay.harness.layout import Layout

# A file's content, a link's target, or None where there must be nothing.
Files = dict[Path, bytes | str | None]


def job_name(layout: Layout, role: str) -> str:
    suffix = "" if layout.home == Path.home() / ".dsh" else "-" + hashlib.sha256(bytes(layout.home)).hexdigest()[:8]
    return f"dshplay-{role}{suffix}"


def render(template: str, values: dict[str, Any], **filters: Any) -> str:
    import jinja2

    jinja = jinja2.Environment(undefined=jinja2.StrictUndefined, keep_trailing_newline=True)
    jinja.filters |= filters
    return jinja.from_string((resources.TEMPLATES / template).read_text("utf-8")).render(values)
