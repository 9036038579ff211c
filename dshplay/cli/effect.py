"""Saying what a change has done to a harness and its agents, or would do."""

from typing import Any

_WOULD = {
    "live": "would take this live, and pause no agent",
    "reload": "would reload",
    "start": "would be started",
    "stop": "would be stopped",
    "restart": "would be restarted",
}
_DID = {
    "live": "took this live",
    "reload": "reloaded",
    "start": "was started",
    "stop": "was stopped",
    "restart": "was restarted",
}


def pause_text(effect: dict[str, Any]) -> str:
    return f"agents paused for {effect['paused']:g} s" if effect["paused"] else "no agent paused"


def effect_line(effect: dict[str, Any]) -> str:
    is_forecast = "waits_for" in effect
    text = f"the harness {(_WOULD if is_forecast else _DID)[effect['way']]}"
    text += f" ({effect['why']})" if effect["why"] not in ("", None, f"a {effect['way']}") else ""
    if not is_forecast:
        return text if effect["way"] in ("start", "stop") else f"{text}; {pause_text(effect)}"
    return f"{text}; now it would wait for {'; '.join(effect['waits_for'])}" if effect["waits_for"] else text
