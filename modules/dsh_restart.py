from dshplay.api import BadArgument, Host, Module, arg


class DshRestart(Module):
    """Drain, restart and resume at the next commit, together with any restart that the play's changes need.

    A change that needs a restart gets one without this task.

    ```yaml
    - dsh_restart:
    ```
    """

    force: bool = arg("Do not wait for running work. It is cut off, and resumed afterwards.", default=False)
    session: str | None = arg("The session that gets `mission`.", default=None)
    mission: str | None = arg("What that session is told after the restart.", default=None)

    def check(self) -> None:
        if (self.session is None) != (self.mission is None):
            raise BadArgument("mission", "`session` and `mission` go together", "give both, or neither")

    def run(self, host: Host) -> None:
        missions = {self.session: self.mission} if self.session and self.mission is not None else {}
        host.service.restart("dsh_restart", self.force, missions)
