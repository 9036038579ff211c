"""Running the keeper as a process: only one for a home, with its log and its signal."""

from __future__ import annotations

import asyncio
import logging
import logging.handlers
import os
import signal
from io import TextIOWrapper
from pathlib import Path

from dshplay.harness.layout import Layout
from dshplay.keeper.daemon import Keeper
from dshplay.keeper.masking import HomeSecrets, MaskingFormatter
from dshplay.system import disk, locks
from dshplay.system.native import WINDOWS, filesystem

_LOG_BYTES = 2 << 20


class _PrivateLog(logging.handlers.RotatingFileHandler):
    """Each new file is private too, where the base class would go by the umask."""

    def _open(self) -> TextIOWrapper:
        Path(self.baseFilename).touch(disk.PRIVATE)
        return super()._open()


def _open_log(layout: Layout) -> None:
    handler = _PrivateLog(layout.state / "keeper.log", maxBytes=_LOG_BYTES, backupCount=1, encoding="utf-8")
    handler.setFormatter(MaskingFormatter(HomeSecrets(layout)))
    logging.basicConfig(level=logging.INFO, handlers=[handler])


async def _serve(home: Path) -> None:
    keeper = Keeper(home)
    if not WINDOWS:
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, keeper.stop)
    await keeper.serve()
    # At once: workers go on by themselves, and nothing may wait for them.
    os._exit(0)


def run_keeper(home: Path) -> None:
    layout = Layout(home)
    only_one = locks.Lock(layout.state / "keeper.lock")
    if not layout.state.is_dir() or not only_one.try_acquire():
        return
    filesystem.set_mode(layout.state, 0o700)
    _open_log(layout)
    asyncio.run(_serve(home))
