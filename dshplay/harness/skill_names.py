"""Reads the name by which agents know a skill, which need not be that of its file."""

from __future__ import annotations

import re

from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.source import Source


def skill_name(source: Source) -> str:
    """For a file in which `skills.faults` finds nothing."""
    front_matter = re.split(r"\n---\r?(?:\n|\Z)", source.text, maxsplit=1)[0]
    return str(parse(source.name, front_matter.encode()).value["name"])
