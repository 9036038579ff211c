from dshplay.api import Action, BadArgument, Host, Result, arg


class DshResume(Action):
    """Deliver work that the rules have held back, or continue one session.

    ```yaml
    - dsh_resume:
    ```
    """

    session: str | None = arg("Only this session, whether or not anything is held for it.", default=None)
    mission: str | None = arg("Also tell that session this.", default=None)

    def check(self) -> None:
        if self.mission and not self.session:
            raise BadArgument("mission", "`mission` needs `session`", "name the session")

    def needed(self, host: Host) -> bool:
        return bool(self.session) or host.service.may_hold_work()

    def run(self, host: Host) -> Result:
        result = host.service.resume(self.session, self.mission)
        return result | {"changed": any(each["outcome"] == "resumed" for each in result["resumed"].values())}
