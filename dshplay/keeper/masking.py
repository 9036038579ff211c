"""Keeping secrets out of what the keeper shows and logs, since much of that was written by agents."""

from __future__ import annotations

import logging
from functools import lru_cache

from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.secrets import Secrets, mask_shapes
from dshplay.system import disk

# The companion reports a job's command again with every step of every agent.
_mask_shapes = lru_cache(256)(mask_shapes)


class HomeSecrets:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._known = Secrets()  # a key that has been replaced stays in, for the jobs that still use it
        self._read: list[bytes | None] = []

    def _learn(self) -> None:
        layout = self._layout
        try:
            stored = [disk.read_optional(path) for path in (layout.credentials, layout.env, layout.service)]
        except OSError:
            return
        if stored != self._read:
            self._read, stage = stored, Stage(layout)
            learn_stored_secrets(stage)
            self._known.values |= stage.secrets.values

    def mask(self, text: str) -> str:
        """Hide the secrets that the home holds, and whatever has the shape of one."""
        self._learn()
        return _mask_shapes(self._known.mask(text))


class MaskingFormatter(logging.Formatter):
    def __init__(self, secrets: HomeSecrets) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.mask(super().format(record))
