"""Turning the facts of the companion's health check into findings. Pure functions.

The facts come from `companion/health.mjs`. A part is None where the profile has no such thing, or the probe failed.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from dshplay.errors import did_you_mean
from dshplay.harness.findings import ALWAYS_FAILING, Finding, Harm

Facts = dict[str, Any]

_SESSION_ROWS = ("agent", "agent-loop", "session-controller", "agent-preset-registry")
_MODEL_ROW = "agent-default-model"
_REASON_CHARS = 400


def diagnose(facts: Facts) -> list[Finding]:
    """Find the faults, causes before their effects."""
    rows = [*_rows(facts)]
    if any(each.harm is Harm.STOPS_WORK for each in rows):
        facts = facts | {"limits": None}  # the companion misses those rows' services, and not this release's
    parts = (
        ("sessions", _sessions),
        ("presets", _presets),
        ("model", _model),
        ("clients", _clients),
        ("mcp", _mcp_servers),
        ("skills", _skills),
        ("limits", _limits),
        ("unchecked", _unchecked),
    )
    return [
        *(each for each in rows if each.rule == "row-failed"),
        *(each for name, judge in parts if facts.get(name) for each in judge(facts[name])),
        *(each for each in rows if each.rule == "row-pending"),
    ]


def _short(reason: str) -> str:
    return reason.strip()[:_REASON_CHARS]


def _one_of(word: str, known: list[str]) -> str:
    return did_you_mean(word, known, "name one of those")


def _rows(facts: Facts) -> Iterator[Finding]:
    beyond_repair = ALWAYS_FAILING if facts.get("packaged") else ()
    for row in facts.get("rows") or ():
        row_id, state = row["id"], row["state"]
        if state not in ("failed", "pending") or row_id in beyond_repair:
            continue
        cause = f"the row '{row_id}' is {state}: {_short(row['reason'])}"
        fix = "correct its config or its plugin" if state == "failed" else "mend or enable the row that provides that"
        if row_id in _SESSION_ROWS:
            cause, harm = f"{cause}; no session can start without it", Harm.STOPS_WORK
        else:
            fix, harm = f"{fix}, or disable this row", Harm.MINOR
        yield Finding(f"row-{state}", str(row_id), cause, fix, harm, row_id)


def _sessions(sessions: Facts) -> Iterator[Finding]:
    if error := sessions["error"]:
        cause = f"the stored sessions cannot be listed: {_short(error['message'])}"
        fix = "move the log that it names out of the home, or run `dshplay rescue`"
        yield Finding("sessions-unreadable", "sessions", cause, fix, Harm.STOPS_WORK)


def _presets(presets: Facts) -> Iterator[Finding]:
    default, names = presets["default"], [each["id"] for each in presets["list"]]
    if default not in names:
        cause = f"the default preset '{default}' does not exist; the presets are: {', '.join(names) or 'none'}"
        fix = _one_of(default, names)
        yield Finding("unknown-preset", default, cause, fix, Harm.STOPS_WORK, "agent-preset-registry")
    for preset in presets["list"]:
        name, error = preset["id"], preset["loadError"] or preset["openError"]
        if error:
            is_default = name == default
            which = f"the default preset '{name}'" if is_default else f"the preset '{name}'"
            cause = f"no session can start on {which}: {_short(error['message'])}"
            harm = Harm.STOPS_WORK if is_default else Harm.DEGRADES
            fix = "correct or remove the row that it names" if preset["loadError"] else "run `dshplay rescue`"
            yield Finding("preset-failed", name, cause, fix, harm, f"preset-{name}")


def _is_slip(model: str, listed: str) -> bool:
    """Whether two names differ as by a typing error, and not as two versions of a model do."""
    from difflib import SequenceMatcher  # `status` seldom needs it

    has_same_numbers = re.findall(r"\d+", model) == re.findall(r"\d+", listed)
    return has_same_numbers and SequenceMatcher(None, model.casefold(), listed.casefold()).ratio() >= 0.9


def _model(model: Facts) -> Iterator[Finding]:
    provider, name, listed = model["provider"], model["model"], model["models"]

    def finding(rule: str, cause: str, fix: str, harm: Harm) -> Finding:
        return Finding(rule, f"{provider}/{name}", cause, fix, harm, _MODEL_ROW)

    if provider not in model["providers"]:
        providers = ", ".join(model["providers"]) or "none"
        cause = f"the default provider '{provider}' does not exist; the providers are: {providers}"
        yield finding("unknown-model", cause, _one_of(provider, model["providers"]), Harm.STOPS_WORK)
    elif not name or model["error"]:
        reason = _short(model["error"]["message"]) if name else "it has no name"
        fix = did_you_mean(name, {*(listed or ())} - {name}, f"correct the row '{_MODEL_ROW}'")
        yield finding("unknown-model", f"the default model '{name}' cannot be used: {reason}", fix, Harm.STOPS_WORK)
    elif listed and name not in listed:
        # DeepSeek's adapter sends any name, and only the server could say whether it is right.
        cause = f"the default model '{name}' is not among those of {provider}: {', '.join(listed)}"
        declare = "if the server has it, add it to the provider's `models`"
        if meant := [each for each in listed if _is_slip(name, each)]:
            yield finding("unknown-model", cause, f"did you mean '{meant[0]}'? Or, {declare}", Harm.DEGRADES)
        else:
            yield finding("unlisted-model", cause, declare, Harm.MINOR)
    if error := model["keyError"]:
        yield _missing_credential(provider, error)


def _missing_credential(provider: str, error: Facts) -> Finding:
    if error["code"] == "MISSING_CREDENTIAL" and (named := re.search(r"\bstore (\w+)", error["message"])):
        cause = f"the default provider '{provider}' has no key, so every turn would fail"
        fix = f"store {named[1]} with dsh_credential, or on the page under Models"
    else:
        cause = f"the default provider '{provider}' has no key that it can use ({_short(error['message'])})"
        fix = "sign in on the page, or store the key again with dsh_credential"
    return Finding("missing-credential", "default model", cause, fix, Harm.DEGRADES, _MODEL_ROW)


def _clients(clients: list[Facts]) -> Iterator[Finding]:
    for client in clients:
        package, error = client["package"], client["error"]
        registered = [name.removesuffix("/client") for name in client["registered"]]
        if registered.count(package) == 1:
            continue
        fix = f'it must call window.__ModuleLoader__.load({{id: "{package}", factory}}) once; rebuild or update it'
        if registered:
            fault = f"registers as {', '.join(map(repr, registered))}"
        elif not error:
            fault = "registers nothing"
        elif error["name"] == "SyntaxError" or re.match(r"(?:module|exports|require|process) is not", error["message"]):
            fault = f"does not run in a page ({_short(error['message'])})"
        else:
            continue  # it may want a part of the browser that the check does not have
        cause = f"the browser half of {package} {fault}, so the page would not load"
        yield Finding("client-failed", package, cause, fix, Harm.DEGRADES)


def _mcp_servers(servers: list[Facts]) -> Iterator[Finding]:
    for server in servers:
        name, row = server["server"], server["row"]
        if server["hasTools"]:
            continue
        if server["commandExists"] is False:
            cause = f"the command of the MCP server '{name}', {server['command']}, does not exist"
            yield Finding("mcp-command-missing", name, cause, "install it, or give its full path", row=row)
        else:
            fix = "run its command by hand, to see why" if server["command"] else "check that its `url` answers"
            yield Finding("mcp-no-tools", name, f"the MCP server '{name}' has given no tools", fix, row=row)


def _skills(skipped: list[Facts]) -> Iterator[Finding]:
    for skill in skipped:
        file, reason = skill["file"], _short(skill["reason"].partition("\n")[0]).rstrip(":")
        if file is None:
            cause = f"a folder of skills cannot be read: {reason}"
            yield Finding("skill-not-loaded", reason, cause, "check the folder and its mode")
        elif PureWindowsPath(file).name.casefold() != "readme.md":  # a Windows path splits at both kinds of slash
            cause = f"the harness skips the skill {file}: {reason}"
            yield Finding("skill-not-loaded", file, cause, "correct the front matter between its `---` lines")


def _limits(limits: list[Facts]) -> Iterator[Finding]:
    for limit in limits:
        cause = f"dshplay cannot {limit['ability']} on this harness, which lacks {limit['missing']}"
        yield Finding("companion-limited", limit["ability"], cause, "update dshplay, or use a release that it knows")


def _unchecked(probes: dict[str, str]) -> Iterator[Finding]:
    for name, reason in probes.items():
        cause = f"the health check could not look at the harness's {name}: {_short(reason)}"
        yield Finding("unchecked", name, cause, "see `dshplay logs`")
