"""Homes that this run must not change."""

from __future__ import annotations

import os
from contextlib import suppress

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import read_service
from dshplay.system.native import WINDOWS


def other_owner(layout: Layout) -> str | None:
    """Name the home's owner if that is another user, whose harness could not read our private files."""
    marker = next(filter(os.path.exists, (layout.state, layout.home)), None)
    if WINDOWS or marker is None or (uid := marker.stat().st_uid) == os.geteuid():
        return None
    with suppress(KeyError):
        return marker.owner()
    return str(uid)


def refuse_another_user_s(layout: Layout) -> None:
    if owner := other_owner(layout):
        raise Problem(
            f"{layout.home} belongs to {owner}, whose harness could not read what this user writes there",
            f"run this as {owner}, as with `become_user`; if the harness does run as you, make {layout.state} yours",
        )


def refuse_a_copy(layout: Layout) -> None:
    """Refuse a copied home: its records name the original's process and unit, which a change would stop."""
    service = read_service(layout)
    original = service.keeper[-1] if service else layout.home
    if os.path.exists(original) and not layout.home.samefile(original):
        raise Problem(
            f"this home is a copy of {original}, and still names that one's service and work",
            f"delete {layout.state}, or move the original away if this one replaces it",
        )
