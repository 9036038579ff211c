"""Pointing a finding at the file and line where a person can correct it."""

from __future__ import annotations

from typing import Any

from dshplay.errors import Position, Problem
from dshplay.harness.findings import Finding
from dshplay.profile.checks.tree import SourceMap
from dshplay.profile.stage import Stage
from dshplay.secrets import mask_shapes


def place_of(stage: Stage, row_id: Any, *path: str | int) -> Position:
    """Find the last file that a person can edit which says something of the row."""
    manifest = Position(str(stage.layout.manifest))
    row = stage.profile.tree().find(row_id) if row_id is not None and stage.harness.find() else None
    for layer, patch in reversed(row.history()) if row else ():
        if layer.path:
            return SourceMap(stage.document, manifest).of(layer, patch, *path)
    return manifest


def as_problem(stage: Stage, finding: Finding, prefix: str = "") -> Problem:
    is_in_file = finding.rule == "skill-not-loaded" and finding.subject.endswith(".md")
    place = Position(finding.subject) if is_in_file else place_of(stage, finding.row)
    return Problem(prefix + mask_shapes(stage.secrets.mask(finding.cause)), finding.fix, place, finding.rule)
