"""The home's service and policies, as the keeper last read them."""

from __future__ import annotations

from pathlib import Path

from dshplay.harness.layout import Layout
from dshplay.keeper.memory import read_or_empty
from dshplay.language import arguments
from dshplay.protocol.alerts import AlertPolicy
from dshplay.protocol.power_policy import PowerPolicy
from dshplay.protocol.resume_rules import ResumeRules
from dshplay.protocol.service_spec import ServiceSpec, read_service
from dshplay.system import disk


class Settings:
    def __init__(self, home: Path) -> None:
        self.layout = Layout(home)
        self.spec: ServiceSpec | None = None
        self.rules = ResumeRules()
        self.power: PowerPolicy | None = None
        self.alerts: AlertPolicy | None = None

    def reload(self) -> None:
        disk.mend(self.layout.state)
        self.spec = read_service(self.layout, read_or_empty)
        self.layout = Layout(self.layout.home, self.spec.profile if self.spec else "web")
        policy = read_or_empty(self.layout.policy)
        self.rules = arguments.build(ResumeRules, policy.get("resume", {}))
        self.power = None if policy.get("power") is None else arguments.build(PowerPolicy, policy["power"])
        self.alerts = AlertPolicy.among(policy)
