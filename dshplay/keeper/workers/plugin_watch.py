"""Restarting when a plugin has been changed outside dshplay, for `restart_on_plugin_change`."""

from __future__ import annotations

import hashlib
import os
import time
from contextlib import suppress

from dshplay.errors import Problem
from dshplay.harness.layout import LOCKFILE
from dshplay.keeper.link import CompanionLink
from dshplay.keeper.settings import Settings
from dshplay.keeper.workers.restarts import Restarts
from dshplay.system import disk

_QUIET = 2  # an install writes several files


class PluginWatch:
    def __init__(self, settings: Settings, link: CompanionLink, restarts: Restarts) -> None:
        self._settings, self._link, self._restarts = settings, link, restarts
        self._boot: str | None = None
        self._loaded: str | None = None  # what was installed when that boot began; None if its code is stale anyway
        self._seen, self._seen_at = "", 0.0

    def _installed(self) -> str:
        """A digest that changes when packages are installed, or bundles are listed or unlisted."""
        layout = self._settings.layout
        files = (disk.read_optional(path) or b"" for path in (layout.manifest, layout.profile / LOCKFILE))
        return hashlib.sha256(b"\0".join(files)).hexdigest()

    def reset(self) -> None:
        """Take what is installed now for what the harness has loaded."""
        self._boot = None

    def on_reactivated(self) -> None:
        """Plan a restart, since a plugin that is switched on again keeps the code that was loaded first."""
        self._loaded, self._seen_at = None, time.monotonic()

    async def tend(self) -> None:
        if not (self._settings.rules.restart_on_plugin_change and self._link.is_online) or self._restarts.under_way:
            return
        installed = self._installed()
        if self._boot != self._link.boot_id:
            self._boot, self._loaded = self._link.boot_id, installed
        if installed != self._seen or os.path.exists(f"{self._settings.layout.manifest}.lock"):
            self._seen, self._seen_at = installed, time.monotonic()
        elif installed != self._loaded and time.monotonic() - self._seen_at > _QUIET:
            self._loaded = installed
            with suppress(Problem):
                await self._restarts.request("a plugin that changed")
