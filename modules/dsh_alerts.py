import re
from typing import Literal

from dshplay.api import BadArgument, Host, Module, Secret, arg, given, programs

_LOGIN_AND_SERVER = r"(?:[^/?#@]*@)?(?:\[[0-9a-f:.]+\]|[\w.-]+)(?::([0-9]{1,5}))?"


class DshAlerts(Module):
    """Have the keeper post JSON to a webhook, or run a command, when this home needs a person.

    [Monitoring](monitoring.md#alerts) describes the events, the JSON and the retries.

    ```yaml
    - dsh_alerts: {url: "https://chat.example/hooks/your-token"}
    - dsh_alerts: {command: [logger, --tag, dshplay], events: [crash_loop, degraded, recovery]}
    ```
    """

    url: Secret | None = arg("The webhook. The whole address is treated as a secret.", default=None)
    command: list[str] = arg("In place of `url`: a program and its arguments. It gets the JSON as input.", default=[])
    events: list[Literal["rollback", "crash_loop", "degraded", "held_work", "power_failed", "recovery"]] | None = arg(
        "Which of `rollback`, `crash_loop`, `degraded`, `held_work`, `power_failed` and `recovery`; all by default.",
        default=None,
    )
    state: Literal["present", "absent"] = arg("`absent` also drops what has not been delivered.", default="present")

    def check(self) -> None:
        if self.state == "absent":
            return
        if (self.url is None) == (not self.command):
            raise BadArgument("url", "alerts need either `url` or `command`", "give exactly one of them")
        if self.url is not None and not _is_webhook(self.url.strip()):
            fix = "start it with https://, and percent-encode any space or letter outside ASCII"
            raise BadArgument("url", "this is no http or https address", fix)
        if self.events is not None and not set(self.events) - {"recovery"}:
            raise BadArgument("events", "with these events nothing would ever be sent", "add one, or leave them out")

    def run(self, host: Host) -> None:
        if self.state == "absent":
            host.service.set_policy("alerts", None)
            return
        receiver = {"url": self.url.strip()} if self.url else {"command": self._found_command(host)}
        host.service.set_policy("alerts", given(self) | receiver)

    def _found_command(self, host: Host) -> list[str]:
        """Check it now, since its first run is when something else has gone wrong."""
        host.refuse_secrets(self.command, "a file that the command reads, or use `url`")
        program, *arguments = self.command
        if "/" in program or "\\" in program:
            program = str(host.path(program))
            is_there = host.exists(host.path(program))
        else:
            is_there = programs.which(program) is not None
        if not (host.is_rehearsal or is_there):
            fix = "install it above this task; no shell reads `command`, so write a list such as [logger, -t, dshplay]"
            raise BadArgument("command", f"there is no program {program}", fix)
        return [program, *arguments]


def _is_webhook(url: str) -> bool:
    found = re.fullmatch(rf"https?://{_LOGIN_AND_SERVER}(?:[/?#].*)?", url, re.IGNORECASE)
    return found is not None and int(found[1] or 0) < 65536 and re.fullmatch(r"[!-~]{1,8000}", url) is not None
