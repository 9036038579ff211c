"""Checks a subject with its faults repaired one after another, and with --fix writes those repairs."""

from collections.abc import Callable
from typing import NamedTuple

from dshplay.errors import Problem, collected
from dshplay.lint.fixes import FIXABLE, stage_fixes
from dshplay.lint.validation import Validation
from dshplay.profile.renaming import apply_renames
from dshplay.profile.stage import Stage
from dshplay.stage import diffs
from dshplay.system import disk
from dshplay.system.locks import harness_lock

_MAX_ROUNDS = 50
# With one of these there is no tree to go on with.
_UNREADABLE = frozenset(
    """unreadable-file too-large encoding yaml-syntax rows-after-empty-list empty-file several-documents duplicate-key
    tab-indent unquoted-at bad-escape unknown-tag not-a-list not-a-patch bad-insert misparsed-js bad-manifest
    bad-credentials not-a-bundle bundle-patch-missing""".split()  # noqa: SIM905
)


class Checked(NamedTuple):
    problems: list[Problem]
    readable: bool  # the harness can read the files as they are on disk


def check_and_fix(validation: Validation, stage: Stage, check: Callable[[], list[Problem]]) -> Checked:
    """Each repair is staged and the check run again, so that one fault does not hide the next."""
    mended: list[Problem] = []
    for _ in range(_MAX_ROUNDS):
        problems: list[Problem] = []
        with collected(problems):
            problems += check()
        fixed = stage_fixes(stage, problems) if any(each.rule in FIXABLE for each in problems) else []
        if not fixed:
            break
        mended += fixed
    if mended and validation.settings.fix:
        _write(validation, stage)
        mended = []
    readable = not mended and not any(each.rule in _UNREADABLE and not each.lenient for each in problems)
    return Checked(mended + problems, readable)


def fix_renames(validation: Validation, stage: Stage, problems: list[Problem]) -> bool:
    """With --fix, apply the renames among `problems`. They move lines, so check again if this returns true.

    `stage` must have been made after any other repair was written.
    """
    if not validation.settings.fix or not any(each.rule == "renamed" for each in problems):
        return False
    applied = apply_renames(stage, stage.profile)
    if applied:
        _write(validation, stage)
    return bool(applied)


def _write(validation: Validation, stage: Stage) -> None:
    """Write the staged changes to files that exist. What only stands in for a home stays on the stage."""
    private = (stage.layout.env, stage.layout.credentials, stage.layout.settings)
    with harness_lock(stage.layout.manifest):
        if stage.is_stale():
            raise Problem("a file changed while it was being fixed", "run this again")
        for write in stage.pending():
            if write.after.kind != "file" or write.before.kind != "file":
                continue
            if isinstance(content := write.after.data, bytes):
                is_shown = write.path not in private and stage.layout.profile_state not in write.path.parents
                diff = (
                    diffs.unified(str(write.path), write.path.read_bytes(), content, stage.secrets) if is_shown else ()
                )
                validation.diffs.append("\n".join(diff) or f"{write.path}: fixed")
                disk.write_atomic(write.path, content, write.after.mode, write.after.owner)
            else:
                validation.diffs.append(f"{write.path}: mode {write.after.mode:04o}")
                write.path.chmod(write.after.mode)
