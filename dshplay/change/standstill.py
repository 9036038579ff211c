"""What keeps the keeper and the agents still during a cutover, and from its failure until its undo."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from dshplay.harness.layout import Layout
from dshplay.protocol.service_spec import BOOT_WAIT
from dshplay.service.keeper_session import KeeperSession
from dshplay.stage.context import Progress
from dshplay.system.locks import Lock


class Standstill:
    """A lock tells the keeper to start and resume nothing, and a drain lasts as long as its session with the keeper."""

    def __init__(self, layout: Layout) -> None:
        self._switching = Lock(layout.state / "switching")
        self._keeper: KeeperSession | None = None

    def keeper(self, layout: Layout, progress: Progress) -> KeeperSession:
        self._keeper = self._keeper or KeeperSession(layout, progress)
        self._keeper.layout = layout
        return self._keeper

    @contextmanager
    def switching(self) -> Iterator[None]:
        """Hold the lock. After a failure it stays held, so that nothing runs on the failed files before the undo."""
        self._switching.acquire(BOOT_WAIT, lambda: None)
        yield
        self._switching.release()

    def release(self) -> None:
        self._switching.release()
        if self._keeper:
            self._keeper.close()
