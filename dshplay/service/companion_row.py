"""The companion's row in the home's patch file, for a harness whose command line is not ours."""

from __future__ import annotations

from dshplay.harness import rows
from dshplay.harness.layout import COMPANION_ROW, Layout
from dshplay.harness.syntax.values import same
from dshplay.profile.stage import Stage
from dshplay.service import code
from dshplay.system import disk
from dshplay.system.locks import harness_lock


def set_companion_row(stage: Stage, wanted: bool) -> None:
    """Stage the row, or its removal, in the home's patch file, which plays seldom replace."""
    patches = stage.profile.patches("home")
    others = rows.without_rows(patches, lambda row_id: row_id == COMPANION_ROW)
    insert = {"insert": [code.companion_row(stage.layout)]} if wanted else None
    if insert and any(same(patch, insert) for patch in patches):
        return
    stage.profile.set_patches("home", [*others, insert] if insert else others)


def write_companion_row(layout: Layout, wanted: bool) -> None:
    """Lend the companion to a running harness, or take it back. This goes straight to the disk."""
    made_file = layout.state / "made-home-patch"
    with harness_lock(layout.manifest):
        stage = Stage(layout)
        if wanted and not stage.exists(layout.home_patch):
            made_file.touch()
        if wanted or b"dshplay" in (stage.read(layout.home_patch) or b""):
            set_companion_row(stage, wanted)
        for write in stage.pending():
            assert isinstance(write.after.data, bytes)
            disk.write_atomic(write.path, write.after.data, write.after.mode, write.after.owner)
        if not wanted and made_file.exists():
            if disk.read_optional(layout.home_patch) == b"[]\n":
                layout.home_patch.unlink()
            made_file.unlink()
