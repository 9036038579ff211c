"""What a running play does about secrets: it learns them, masks its events, and hands them on with its values."""

from __future__ import annotations

from typing import Any

from dshplay.language.plan import Event, Plan
from dshplay.secrets import Secrets

# Kept among the registered results, which travel from play to play. No variable can have this name.
_CARRIED = "known secrets"
# Our own words, which a vault's value such as `changed` must not garble.
_STRUCTURE = ("event", "status", "module", "rc")


def carried(registered: dict[str, Any]) -> Secrets:
    return Secrets(*registered.get(_CARRIED, ()))


def known_at_start(plan: Plan) -> Secrets:
    known = Secrets(plan.secrets, plan.certain_secrets)
    known.update(carried(plan.registered))
    return known


def for_next_play(registered: dict[str, Any], secrets: Secrets) -> dict[str, Any]:
    """The registered results, with a note of what in them is secret."""
    held = secrets.within(registered)
    return registered | {_CARRIED: [sorted(held.values), sorted(held.certain)]} if held.values else registered


def for_other_user(plan: Plan, values: dict[str, Any], secrets: Secrets) -> Plan:
    """The plan for a task with its own `become`, which knows the secrets in that task's arguments."""
    held = secrets.within(values)
    return plan._replace(secrets=frozenset(held.values), certain_secrets=frozenset(held.certain))


def learn_from_result(values: dict[str, Any], result: dict[str, Any], secrets: Secrets) -> None:
    """Learn what a task's output has made of the secrets in its arguments."""
    outputs = [result[key] for key in ("stdout", "stderr") if isinstance(result.get(key), str)]
    if outputs and secrets.values:
        from dshplay.secrets.derived import follow_through_program  # start-up cost

        for output in outputs:
            follow_through_program(secrets, values, output)


def masked(event: Event, secrets: Secrets) -> Event:
    def shown(key: str, value: Any) -> Any:
        if key == "results":
            return [masked(each, secrets) for each in value]
        return value if key in _STRUCTURE else secrets.redact(value)

    return {key: shown(key, value) for key, value in event.items()}
