import re
from typing import Any, Literal

from dshplay.api import BadArgument, Claim, Duration, Host, Module, arg, dotenv, given


class DshService(Module):
    """Run the harness, with the keeper and the companion that carry its work through restarts.

    A home has one service. A harness that someone started by hand is drained and taken over, and keeps its
    environment and working directory. Otherwise the service gets, from the run that creates it, only the variables
    that `.env` cannot hold, such as `PATH` and the proxy settings.

    ```yaml
    - dsh_service: {port: 3080, env: {DSH_TELEMETRY_DISABLED: "1"}}
    - dsh_service: {unit: dsh-web.service}
    - dsh_service: {manager: desktop}
    ```
    """

    identity = ("manager",)

    state: Literal["started", "stopped", "restarted", "absent"] = arg(
        "`absent` stops it and removes its jobs and policies; an adopted unit or Desktop goes on running.",
        default="started",
    )
    enabled: bool | None = arg(
        "Start at boot, or on macOS and Windows at login. By default, unless it is stopped.", default=None
    )
    port: int = arg("The port of its page.", default=3080)
    env: dict[str, str] = arg("Environment variables, kept in a private file.", default={})
    workdir: str | None = arg("Its working directory; the user's home by default.", default=None)
    args: list[str] = arg("More arguments for the profile's app.", default=[])
    unit: str | None = arg("Adopt this systemd user unit of your own, and leave its file alone.", default=None)
    manager: Literal["auto", "systemd", "launchd", "schtasks", "process", "desktop"] = arg(
        "`auto` is the system's own where the user has it, and `desktop` for the profile of that name.", default="auto"
    )
    boot_timeout: Duration = arg("How long a boot may take, a trial boot too.", default=Duration(90))

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        return [Claim("service", "", task)]

    def check(self) -> None:
        if not 0 <= self.port < 65536:
            raise BadArgument("port", f"{self.port} is not a port", "use 1 to 65535")
        for name in self.env:
            dotenv.check_name(name)
        if "DSH_HOME" in self.env:
            raise BadArgument("env", "DSH_HOME is the play's home", "set the variable `dsh_home`")
        if self.unit is not None:
            if not re.fullmatch(r"[\w:@\\][\w:.@\\-]*", self.unit):
                raise BadArgument(
                    "unit", f"'{self.unit}' is not the name of a unit", "write one such as dsh-web.service"
                )
            if own := [
                name
                for name in given(self)
                if name not in ("unit", "state", "boot_timeout") and (name, self.manager) != ("manager", "systemd")
            ]:
                raise BadArgument(
                    own[0], f"an adopted unit decides `{own[0]}` itself", "change the unit, or leave out `unit`"
                )

    def run(self, host: Host) -> None:
        declared = given(self)
        if self.unit:
            declared["unit"] = self.unit.removesuffix(".service") + ".service"
        if self.workdir:
            declared["workdir"] = str(host.path(self.workdir))
        host.service.define(declared)
