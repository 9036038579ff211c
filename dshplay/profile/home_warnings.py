"""The warnings about a home that a play ends with: what is in its files, and has no effect."""

from __future__ import annotations

from contextlib import suppress

from dshplay.errors import Problem
from dshplay.profile import ignored_keys
from dshplay.profile.stage import Stage


def warn_about_home(stage: Stage, changed: bool) -> None:
    """A play that has changed nothing pays only for what it has read already: the rows, if it sets any."""
    sets_rows = any(claim.kind == "row" for claim in stage.context.claims)
    with suppress(Problem):  # a home that cannot be read is no reason to fail a play that has worked
        if not (changed or sets_rows) or not stage.profile.exists() or not stage.harness.find():
            return
        tree = stage.profile.tree()
        for row, key in ignored_keys.in_tree(stage.profile, tree, third_party=changed):
            layer, _ = row.config_origin()
            if layer.kind != "bundle":
                _warn(stage, layer.label, key.problem())
        if changed:
            from dshplay.profile.checks.old_layouts import check_old_presets  # start-up cost

            for problem in check_old_presets(stage, tree):
                _warn(stage, problem.position.file if problem.position else "", problem)


def _warn(stage: Stage, file: str, problem: Problem) -> None:
    if problem.rule not in stage.context.accepted:
        stage.warn(f"{file}: {problem.message}; {problem.fix}")
