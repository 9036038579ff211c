"""What a module can do with the home's service."""

from __future__ import annotations

from typing import Any

from dshplay.errors import Problem
from dshplay.harness.syntax.writer import inline
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.run import keeper_commands
from dshplay.service import definition
from dshplay.service.status import status


class ServiceControl:
    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    # Staged, and carried out at the next commit.

    def spec(self) -> ServiceSpec | None:
        return self._stage.service()

    def define(self, declared: dict[str, Any]) -> None:
        definition.define(self._stage, declared)

    def follow_runtime(self) -> None:
        definition.follow_runtime(self._stage)

    def restart(self, why: str, force: bool = False, missions: dict[str, str] | None = None) -> None:
        definition.request_restart(self._stage, why, force, missions or {})

    def set_policy(self, name: str, settings: dict[str, Any] | None) -> None:
        """Store one of the keeper's policies. None removes it."""
        stage, layout = self._stage, self._stage.layout
        policy = {key: value for key, value in stage.read_state(layout.policy).items() if key != name}
        # A role's tasks come before the play's own, so the service may be yet to come.
        has_service = stage.exists(layout.service) or any(claim.kind == "service" for claim in stage.context.claims)
        if not has_service and (settings is not None or name == "resume"):
            rule = "unavailable" if stage.context.rehearsal else ""
            raise Problem("a policy needs a service to carry it out", "add dsh_service to this play", rule=rule)
        if stage.write_state(layout.policy, policy if settings is None else policy | {name: settings}):
            stage.note(f"{name} policy: {'the defaults' if not settings else inline(settings)}")

    # At once, and so only for an Action.

    def may_hold_work(self) -> bool:
        """Whether the keeper holds work now, or may once what is staged has been committed."""
        return bool(self._stage.writes or status(self._stage.layout).get("held"))

    def resume(self, session: str | None, mission: str | None) -> dict[str, Any]:
        return keeper_commands.resume(self._stage.layout, self._stage.context.progress, session, mission)

    def power(self, verb: str, **arm: Any) -> dict[str, Any]:
        return keeper_commands.power(self._stage.layout, self._stage.context.progress, verb, **arm)
