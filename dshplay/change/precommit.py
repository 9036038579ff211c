"""Finishes and checks the staged files, just before they are committed."""

from __future__ import annotations

from collections import Counter

from dshplay.change.new_keys import new_ignored_keys
from dshplay.errors import Problem, Problems
from dshplay.harness.rulebook import severity
from dshplay.profile.checks.home import check_home
from dshplay.profile.profile import USER_LAYERS
from dshplay.profile.stage import Stage
from dshplay.stage.context import RunContext
from dshplay.stage.entries import Draft


def settle(stage: Stage) -> None:
    """Let restated keys follow their bundles, keep secrets private, and refuse a home with a new error."""
    roots = [
        stage.resolve(path)
        for path in (stage.layout.home, stage.layout.profile, stage.layout.patch, stage.layout.home_patch)
    ]
    if not any(write.path.is_relative_to(root) for write in stage.writes for root in roots):
        _keep_secrets_private(stage)
        return
    if stage.profile.exists() and stage.harness.find():
        for kind in USER_LAYERS:
            stage.rows(kind).follow()
    _keep_secrets_private(stage)
    if problems := new_errors(stage) or new_ignored_keys(stage):
        for problem in problems:
            problem.fix += f" (or list {problem.rule} in the variable `dsh_accept`)"
        raise Problems(problems)


def _keep_secrets_private(stage: Stage) -> None:
    """Close each edited YAML or JSON file that holds a secret. `copy` and `template` see to their own."""
    for path in {write.path for write in stage.writes if isinstance(write.after.data, Draft)}:
        entry = stage.stat(path, follow=False)
        if isinstance(entry.data, Draft) and entry.mode & 0o077 and stage.secrets.appear_in(entry.data.content):
            stage.set_attributes(path, entry.mode & 0o700)


def _errors(stage: Stage) -> list[Problem]:
    return [each for each in check_home(stage) if severity(each) == "error" and each.rule not in stage.context.accepted]


def new_errors(stage: Stage) -> list[Problem]:
    after = _errors(stage)
    if not after:
        return []
    dsh_bin = stage.context.dsh_bin
    untouched = Stage(stage.layout, RunContext(dsh_bin))
    untouched.share_assumptions(stage)
    if not dsh_bin and not untouched.harness.pinned() and (release := stage.harness.find()):
        # A home's faults are not new just because we can now see them.
        untouched = Stage(stage.layout, RunContext(release.executable))
        untouched.share_assumptions(stage)
    before = Counter((each.rule, each.message) for each in _errors(untouched))
    new = []
    for problem in after:
        before[problem.rule, problem.message] -= 1
        if before[problem.rule, problem.message] < 0:
            new.append(problem)
    return new
