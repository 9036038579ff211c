"""What launchd and Task Scheduler share: they run the keeper, and the keeper runs the harness.

Neither can limit a crash loop or keep an environment private, and Task Scheduler cannot stop a program gently.
"""

from __future__ import annotations

from dshplay.service.keeper_client import Client
from dshplay.service.managers.process import ProcessManager


class LoginJobManager(ProcessManager):
    def start(self) -> None:
        """Have the keeper start the harness, which then belongs to the login and not to this terminal."""
        with Client.reach(self.layout, self.start_keeper) as keeper:
            keeper.ask("launch")
