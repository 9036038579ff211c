"""Keeping secrets out of what the keeper shows and logs, since much of that was written by agents."""

from __future__ import annotations

import logging
import time
from contextlib import suppress

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.protocol.service_spec import read_service
from dshplay.secrets import Secrets, mask_shapes

# The companion reports a job's command again with every step of every agent, so a result is kept this long.
_REUSED_FOR = 2
_REPLACED_KEPT = 5000


class HomeSecrets:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        # By when each was last in the home. A key that has been replaced stays in, for the jobs that still use it.
        self._known: list[str] = []
        self._masked: dict[str, str] = {}
        self._masked_since = time.monotonic()

    def _learn(self) -> None:
        layout = self._layout
        with suppress(Problem, OSError):
            if spec := read_service(layout):
                layout = Layout(layout.home, spec.profile)
        stage = Stage(layout)
        learn_stored_secrets(stage)
        current = stage.secrets.values
        replaced = [each for each in self._known if each not in current]
        self._known = [*replaced[-_REPLACED_KEPT:], *current]

    def mask(self, text: str) -> str:
        """Hide the secrets that the home holds, and whatever has the shape of one."""
        if time.monotonic() - self._masked_since > _REUSED_FOR:
            self._masked, self._masked_since = {}, time.monotonic()
        if text not in self._masked:
            self._learn()
            self._masked[text] = mask_shapes(Secrets(self._known).mask(text))
        return self._masked[text]


class MaskingFormatter(logging.Formatter):
    def __init__(self, secrets: HomeSecrets) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s")
        self._secrets = secrets

    def format(self, record: logging.LogRecord) -> str:
        return self._secrets.mask(super().format(record))
