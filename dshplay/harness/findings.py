"""What the health check can find wrong with a harness that runs."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from enum import IntEnum
from typing import NamedTuple

from dshplay.harness.defects import DEFECTS
from dshplay.harness.rulebook import RULES

# Rows that fail in a sound packaged harness too.
ALWAYS_FAILING = frozenset(row for defects in DEFECTS.values() for row in defects.failing_rows)


class Harm(IntEnum):
    """What a fault means for the people who use the harness."""

    MINOR = 0  # agents work, though they may lack something
    DEGRADES = 1  # a session can start, but an agent could not work in it, or not on every preset
    STOPS_WORK = 2  # no new session can start, or none can reach a model


Key = tuple[str, str]
# The faults that a harness had before a change.
Baseline = Mapping[Key, Harm]


class Finding(NamedTuple):
    rule: str
    subject: str  # the row, preset, server, file or package
    cause: str
    fix: str
    harm: Harm = Harm.MINOR
    row: str | None = None  # the row to correct, where that is known

    @property
    def key(self) -> Key:
        """What stays the same when one fault is found twice, in whatever words."""
        return "row-failed" if self.rule == "row-pending" else self.rule, self.subject

    @property
    def is_error(self) -> bool:
        return RULES[self.rule].severity == "error"


def baseline(findings: Iterable[Finding]) -> Baseline:
    return {each.key: each.harm for each in findings}


def is_worse(finding: Finding, before: Baseline, changed_rows: Collection[object] = ()) -> bool:
    """Whether a fault is one that a change has brought, and should be refused for."""
    rules_before = {rule for rule, _ in before}
    if finding.rule == "missing-credential":
        # Only a warning, unless a key that worked has been taken away.
        return not rules_before & {"missing-credential", "unknown-model", "boot-failed"}
    if not finding.is_error:
        return False
    if finding.key in before:
        return finding.harm > before[finding.key]
    # A harness that did not boot has hidden its other faults.
    return "boot-failed" not in rules_before or finding.row in changed_rows
