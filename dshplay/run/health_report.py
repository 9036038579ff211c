"""The live health check as plays and commands report it."""

from __future__ import annotations

from dshplay.errors import Problem, Problems
from dshplay.harness.findings import Finding, Harm
from dshplay.harness.layout import Layout
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.secrets import mask_shapes
from dshplay.service.live_health import live_health


def masked(layout: Layout, findings: list[Finding]) -> list[Finding]:
    """Take the home's secrets out of what plugins have said."""
    stage = Stage(layout)
    learn_stored_secrets(stage)
    return [each._replace(cause=mask_shapes(stage.secrets.mask(each.cause))) for each in findings]


def require_working_service(stage: Stage) -> None:
    """Fail a play that leaves a service in which no session can start. Its changes stand: they may be half a repair."""
    health = live_health(stage.layout, "start")
    found = [each for each in health.findings if each.rule not in stage.context.accepted] if health else []
    if any(each.harm is Harm.STOPS_WORK for each in found):
        # A failed row is often why another one waits.
        causes = [each for each in found if each.harm is Harm.STOPS_WORK or each.rule == "row-failed"]
        problems = (Problem(each.cause, each.fix, rule=each.rule) for each in masked(stage.layout, causes))
        raise Problems([Problem("the harness runs, but no agent can work in it:"), *problems])
