import re
from typing import Any, Literal

from dshplay.api import BadArgument, Claim, Duration, Host, Module, arg, dotenv, given

_AUTHORITY = r"(?:\[[0-9a-f:.]+\]|[a-z0-9_][a-z0-9_.-]{0,252})(?::([1-9][0-9]{0,4}))?"


def _is_authority(text: str) -> bool:
    found = re.fullmatch(_AUTHORITY, text, re.IGNORECASE | re.ASCII)
    return found is not None and int(found[1] or 0) < 65536


def _check_host(host: str) -> None:
    import ipaddress  # start-up cost: few services name one

    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        fix = "write one such as 10.0.0.7 or ::1; a name goes under `trusted_hosts`"
        raise BadArgument("host", f"'{host}' is not an IP address", fix) from None
    if (getattr(address, "ipv4_mapped", None) or address).is_unspecified:
        fix = "name one address of the host, or keep the default and put a proxy in front"
        raise BadArgument("host", "the harness does not listen on every address, since its page runs commands", fix)


def _check_public_url(url: str) -> None:
    # The text is not repeated, since it may hold a password.
    found = re.fullmatch(r"https?://([^/]*)(?:/[^\x00-\x20\x7f?#\\]*)?", url, re.IGNORECASE)
    if not (found and _is_authority(found[1])):
        fix = "write one such as https://agents.example/box2/, with an ASCII host and no login, `?` or `#`"
        raise BadArgument("public_url", "this is not the address of a page", fix)


class DshService(Module):
    """Run the harness, with the keeper and the companion that carry its work through restarts.

    A home has one service. A harness that someone started by hand is drained and taken over, and keeps its
    environment and working directory. Otherwise the service gets, from the run that creates it, only the variables
    that `.env` cannot hold, such as `PATH` and the proxy settings.

    ```yaml
    - dsh_service: {port: 3080, env: {DSH_TELEMETRY_DISABLED: "1"}}
    - dsh_service: {public_url: "https://agents.example/box2/"}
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
    host: str = arg(
        "The one IP address that the page listens on. The harness refuses 0.0.0.0, and 0.1.5 all but the default.",
        default="127.0.0.1",
    )
    public_url: str | None = arg(
        "Where browsers reach the page, through your proxy. `dshplay url` prints it, and its host is trusted.",
        default=None,
    )
    trusted_hosts: list[str] = arg(
        "Other names under which the page may be reached, each `name` or `name:port`.", default=[]
    )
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
        if self.host != "127.0.0.1":
            _check_host(self.host)
        if self.public_url is not None:
            _check_public_url(self.public_url)
        for name in self.trusted_hosts:
            if not _is_authority(name):
                fix = "write each one such as agents.example or agents.example:8443, in ASCII, with no `*` or https://"
                raise BadArgument("trusted_hosts", f"'{name}' is not the name of a host", fix)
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
