"""What launchd and Task Scheduler share: they run the keeper, and the keeper runs the harness.

Neither can limit a crash loop or keep an environment private, and Task Scheduler cannot stop a program gently.
"""

from __future__ import annotations

from dshplay.service.keeper_client import Client
from dshplay.service.managers.process import ProcessManager


class LoginJobManager(ProcessManager):
    def start(self) -> None:
        """As the keeper's child it belongs to the person's login, and not to this terminal or ssh session."""
        with Client.reach(self.layout, self.start_keeper) as keeper:
            keeper.ask("launch")

    def run_job(self) -> bool:
        raise NotImplementedError

    def start_keeper(self, attempt: int = 0) -> None:
        # Neither runs a job for a user who is not logged in at the screen.
        if attempt > 1 or not self.run_job():
            super().start_keeper()
