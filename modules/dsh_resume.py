from dshplay.api import Action, BadArgument, Result, Stage, arg, operations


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

    def needed(self, host: Stage) -> bool:
        return bool(self.session or host.writes or operations.status(host.layout, host.progress).get("held"))

    def run(self, host: Stage) -> Result:
        result = operations.resume(host.layout, host.progress, self.session, self.mission)
        return result | {"changed": any(each["outcome"] == "resumed" for each in result["resumed"].values())}
