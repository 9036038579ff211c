import json
from typing import Literal

from dshplay.api import BadArgument, Host, Module, arg, given


class PhoenixSettings(Module):
    """Give dsh-phoenix its DSH_PHOENIX_* variables, in a drop-in for the systemd user unit that runs the harness."""

    unit: str = arg("The unit that it restarts, without `.service`.", default="dsh-web")
    state_file: str = arg("Where it keeps the goal to resume; phoenix-state.json in the home by default.", default="")
    restart_cmd: str = arg("A command to run in place of systemctl.", default="")
    delay: int = arg("Seconds from the stop to the start.", default=8)
    arming_ms: int = arg("No restart is triggered this soon after the boot.", default=5000)
    debounce_ms: int = arg("Triggers this close together are merged.", default=3000)
    defer_policy: Literal["auto", "wait"] = arg("`wait` never forces a restart.", default="auto")
    defer_poll_ms: int = arg("How often it looks whether the agents are idle.", default=3000)
    defer_soft_ms: int = arg("When it warns of a long wait.", default=300_000)
    defer_hard_ms: int = arg("When it forces the restart.", default=900_000)
    health_ms: int = arg("How often the page looks for a new boot.", default=4000)
    max_resume_attempts: int = arg("How often a goal is resumed.", default=1)
    rearm_ms: int = arg("When it first looks for the goal after a boot.", default=8000)
    rearm_retry_ms: int = arg("The pause before it looks again.", default=5000)
    rearm_find_attempts: int = arg("How often it looks.", default=3)

    def check(self) -> None:
        if not self.unit.replace("-", "").replace("_", "").replace(".", "").isalnum():
            raise BadArgument("unit", f"dsh-phoenix cannot restart '{self.unit}'", "name a unit without @ or /")

    def run(self, host: Host) -> None:
        settings = given(self) | {"state_file": host.path(self.state_file or f"{host.layout.home}/phoenix-state.json")}
        # systemd reads a JSON string as the same text, once its specifiers are disarmed.
        assignments = (f"DSH_PHOENIX_{name.upper()}={value}".replace("%", "%%") for name, value in settings.items())
        lines = "".join(f"Environment={json.dumps(each, ensure_ascii=False)}\n" for each in assignments)
        folder = host.path(f"~/.config/systemd/user/{self.unit}.service.d")
        host.mkdir(folder)
        host.write(folder / "dsh-phoenix.conf", f"[Service]\n{lines}".encode(), 0o600)
