"""A play's tasks for another home: a small play in a process of its own, which is kept or undone as ours ends."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness.layout import default_home
from dshplay.language.facts import user_name
from dshplay.language.plan import InOtherHome, Plan
from dshplay.run import become, play_secrets
from dshplay.run.task_runner import Playing, TaskRunner
from dshplay.wire.request import Request
from dshplay.wire.sudo import serve_as


def is_own(play: Playing, step: InOtherHome) -> bool:
    """Whether the step only names the play's own home in another way."""
    home = play.host.path(step.home.home) if step.home.home else default_home()
    if step.user not in (None, user_name()) or home.resolve() != Path(play.stage.layout.home).resolve():
        return False
    if step.home[1:] != (play.plan.profile, play.plan.dsh_bin, play.plan.accepted):
        message = "within one home, dsh_profile, dsh_bin and dsh_accept belong to the whole play"
        raise Problem(message, "move these tasks to a play of their own", step.tasks[0].position)
    return True


def _names_used(step: InOtherHome, tasks: TaskRunner) -> set[str]:
    names = set()
    for task in step.tasks:
        judgements = [*task.changed_when, *task.failed_when, *(task.retry.until if task.retry else ())]
        looping = [task.loop.items, task.loop.label] if task.loop else []
        for call in task.calls:
            for value in (*call.args.values(), *call.when, *call.environment, *judgements, *looping):
                names |= tasks.scope(call).names(value)
    return names


def plan_of(play: Playing, step: InOtherHome, tasks: TaskRunner) -> Plan:
    """The other user gets only the results and the secrets that these tasks use."""
    used = {name: tasks.registered[name] for name in _names_used(step, tasks) & tasks.registered.keys()}
    plan = play_secrets.for_other_user(play.plan, {"tasks": step.tasks, "registered": used}, play.stage.secrets)
    return plan._replace(
        **step.home._asdict(), tasks=[*step.tasks], handlers=[], claims=tuple(step.claims), registered=used
    )


def run(play: Playing, step: InOtherHome, tasks: TaskRunner) -> dict[str, Any]:
    user, plan, outcome = step.user or user_name(), plan_of(play, step, tasks), dict[str, Any]()

    def serve(token: str | None) -> become.Done:
        outcome.update(serve_as(user, Request("play", {"plan": plan, "token": token}), play.emit, plan.python))
        if "deferred" in outcome:
            raise Problem(f"the harness in {plan.home} cannot take this change now", "give that home a play of its own")
        return become.Done({}, {}, outcome["is_provisional"])

    if plan.check:
        serve(None)
    else:
        play.commit()
        become.delegate(play.transaction, plan, user, serve)
    return outcome
