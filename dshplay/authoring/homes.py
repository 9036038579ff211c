"""The home that an author's command looks at. Nothing is written to it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dshplay import store
from dshplay.harness.layout import Layout
from dshplay.profile.creation import ensure_profile
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.stage.context import Progress, RunContext
from dshplay.store import runtime


def _last_installed(progress: Progress) -> Path | None:
    releases = sorted(store.root().glob("runtimes/*"), key=lambda path: path.stat().st_mtime)
    return runtime.harness(releases[-1].name, progress) if releases else None


@contextmanager
def home_or_stock(layout: Layout, dsh_bin: Path | None, progress: Progress) -> Iterator[Stage | None]:
    """The home, with the profile that its harness would create if it has none. None if there is no harness.

    A controller need have no home of its own, so the release that was last installed in the store stands in.
    """
    stage = Stage(layout, RunContext(dsh_bin and dsh_bin.absolute(), progress=progress))
    if not stage.harness.find():
        stage = Stage(layout, RunContext(_last_installed(progress), progress=progress))
    with stage.findings.cleanup:
        if stage.harness.find():
            ensure_profile(stage)
            learn_stored_secrets(stage)
        yield stage if stage.harness.find() else None


def stock_home(dsh_bin: Path, progress: Progress) -> Stage:
    """A home that is nowhere on disk, with the profile that this harness would create."""
    stage = Stage(Layout(store.root() / "stock"), RunContext(dsh_bin, progress=progress))
    stage.assume_missing(stage.layout.home)
    ensure_profile(stage)
    return stage
