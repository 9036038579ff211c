from pathlib import Path
from typing import Literal

from dshplay.api import Module, Stage, arg


class DshService(Module):
    """Run the harness."""

    state: Literal["started", "stopped", "restarted", "absent"] = arg("What it should be doing.", default="started")
    port: int = arg("The port of its page.", default=3080)
    env: dict[str, str] = arg("Its environment.", default={})
    workdir: str | None = arg("Its working directory; the user's home by default.", default=None)
    args: list[str] = arg("More arguments for the profile's app.", default=[])
    manager: Literal["auto", "process"] = arg("What runs it.", default="auto")

    def run(self, host: Stage) -> None:
        from dshplay.host.service import Service

        spec = {}
        if self.state != "absent":
            host.profile.ensure()
            host.profile.repair()
            workdir = host.path(self.workdir) if self.workdir else Path.home()
            spec = {"executable": str(host.release.executable), "profile": host.layout.profile_name, "port": self.port}
            spec |= {"env": self.env, "workdir": str(workdir), "args": self.args}
        running = self.state in ("started", "restarted")
        if (
            host.write_state(host.layout.service, spec)
            or running != bool(Service(host.layout).pid())
            or self.state == "restarted"
        ):
            host.requests["running"] = running
            host.note(f"the harness is to be {self.state}")
