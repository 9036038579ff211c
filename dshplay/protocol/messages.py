"""The answers that the keeper gives to a run."""

from __future__ import annotations

from typing import NamedTuple

SILENT = "the harness, which does not answer"


class Drained(NamedTuple):
    """The end of a drain."""

    cut: list[str]  # the work that it did not wait for
    harness_answers: bool
