"""What a staged change means for a harness that is running."""

from __future__ import annotations

from typing import Any, NamedTuple

from dshplay.change.reasons import Cause, Reason
from dshplay.errors import Problem
from dshplay.harness.composition import Patch, Tree
from dshplay.harness.layout import COMPANION_ROW
from dshplay.harness.syntax.values import same
from dshplay.profile.stage import Stage
from dshplay.protocol.scope import Scope
from dshplay.service.managers import systemd


class Impact(NamedTuple):
    """`rows` are those that differ, None for one that goes. `restart` is why a reload will not do."""

    rows: dict[Any, Patch | None]
    restart: Reason | None
    packages: bool = False
    old_rows: dict[Any, Patch] = {}  # those of `rows` that exist already, as they are now
    scope: Scope = Scope()  # the work that a reload touches
    swapped: frozenset[Any] = frozenset()  # the rows whose new values the harness swaps in place

    @property
    def is_in_doubt(self) -> bool:
        """Whether only the live harness can say if this needs its restart."""
        return self.restart is not None and self.restart.cause is Cause.UNSAFE_ROW

    @property
    def outlasts_reload(self) -> bool:
        """Whether a reload would leave part of it out, and not merely disturb the agents."""
        return self.restart is not None and not self.restart.is_about_reloading

    def __bool__(self) -> bool:
        return bool(self.rows or self.restart)


def _flat(tree: Tree) -> dict[Any, Patch]:
    rows = (row for row in tree.rows() if row.id != COMPANION_ROW)
    return {
        row.id if isinstance(row.id, str) else repr(row.values): row.values | ({"config": []} if row.children else {})
        for row in rows
    }


def expected(stage: Stage, row_ids: list[Any]) -> Impact:
    """These rows as the files now have them."""
    rows = _flat(stage.profile.tree()) if row_ids else {}
    return Impact({row_id: rows.get(row_id) for row_id in row_ids}, None)


def assess(staged: Stage, untouched: Stage) -> Impact:
    layout = staged.layout
    paths = [write.path for write in staged.pending()]
    profile = staged.resolve(layout.profile)
    patches = {staged.resolve(layout.patch), staged.resolve(layout.home_patch)}
    records = (profile / ".dshplay" / "restated.json", profile / ".dshplay", profile / ".npmrc")
    before, after = untouched.service(), staged.service()
    code = [path for path in paths if path.is_relative_to(profile) and path not in (*patches, *records)]
    # A new row's script is loaded with it; one that changes is noticed below.
    code = [path for path in code if not path.is_relative_to(profile / ".dshplay" / "plugins")]
    units = (systemd.unit_directory() / str(after and after.unit), layout.state / "harness.env")
    starts_otherwise = before and after and not after.adopted and not after.starts_like(before)
    causes = {
        Cause.PACKAGES: code,
        Cause.ENV_FILE: staged.resolve(layout.env) in paths,
        Cause.SERVICE: starts_otherwise or any(staged.resolve(unit) in paths for unit in units),
    }
    restart = next((Reason(cause) for cause, holds in causes.items() if holds), None)
    if not restart and not paths:
        return Impact({}, None)
    if not (staged.harness.find() and staged.profile.exists()):
        return Impact({}, restart or (Reason(Cause.PATCH_FILE) if patches & {*paths} else None), bool(code))
    tree = staged.profile.tree()
    try:
        old = _flat(untouched.profile.tree()) if untouched.profile.exists() else {}
    except Problem:
        old, restart = {}, restart or Reason(Cause.UNREADABLE)
    new = _flat(tree)
    rows = {row_id: new.get(row_id) for row_id in old | new if not same(old.get(row_id), new.get(row_id))}
    scripts = {path.as_uri() for path in paths} & {str(row.get("name")) for row in old.values()}
    old_rows = {row_id: old[row_id] for row_id in rows if row_id in old}
    if scripts:
        restart = restart or Reason(Cause.SCRIPT)
    if old_rows:
        restart = restart or Reason(Cause.UNSAFE_ROW, str(next(iter(old_rows))))
    return Impact(rows, restart, bool(code or scripts), old_rows)
