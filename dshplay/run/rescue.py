"""The host's side of `dshplay rescue`: finding the culprits, switching them off, and undoing that."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from dshplay.change.interruptions import InsideHarness
from dshplay.change.rescue.search import search
from dshplay.change.rescue.suspects import Suspect, keep_records, suspects_in, switch_off
from dshplay.change.transaction import Transaction
from dshplay.change.trial import Trial
from dshplay.errors import Problem
from dshplay.harness.findings import Finding, Harm
from dshplay.harness.layout import Layout
from dshplay.harness.rulebook import RULES
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets
from dshplay.protocol.service_spec import read_service
from dshplay.run.health_report import masked
from dshplay.run.rollback import describe_history, roll_back
from dshplay.service.definition import request_restart
from dshplay.service.running_harnesses import running_harnesses
from dshplay.stage.context import Progress, RunContext

Result = dict[str, Any]
_PLAY = "rescue"


def _stage(layout: Layout, dsh_bin: str | None, context: RunContext) -> Stage:
    """The home, seen through the profile that its service boots."""
    service = read_service(layout)
    layout = Layout(layout.home, service.profile) if service else layout
    if not layout.manifest.exists():
        raise Problem(f"there is no profile at {layout.profile}", "check --home and --profile")
    stage = Stage(layout, context._replace(dsh_bin=Path(dsh_bin).expanduser() if dsh_bin else None))
    learn_stored_secrets(stage)
    if not stage.harness.find():
        raise Problem("there is no harness to boot this home with", "name one with --dsh-bin")
    return stage


def _identity(finding: Finding) -> tuple[str, ...]:
    """What tells one fault from another across boots. A harness can fail to boot in many ways."""
    if finding.rule != "boot-failed":
        return finding.key
    return (*finding.key, re.sub(r"\d+", "", "".join(finding.cause.splitlines()[:2])))


def find_culprits(layout: Layout, progress: Progress, dsh_bin: str | None, watch: float) -> Result:
    """Boot copies of the home, and change nothing."""
    untouched = _stage(layout, dsh_bin, RunContext(progress=progress))
    suspects = suspects_in(untouched)
    seen: dict[tuple[str, ...], Finding] = {}
    boots = 0

    def boot(on: frozenset[Suspect]) -> list[tuple[str, ...]]:
        nonlocal boots
        boots += 1
        progress(f"trial boot {boots}, with {len(on)} of {len(suspects)} suspects")
        stage = untouched.view(untouched.layout, untouched.harness.release.executable)
        switch_off(stage, {*suspects} - on)
        # Switching something off brings no key.
        faults = [each for each in Trial(stage, watch=watch).all_findings() if each.is_error and each.harm > Harm.MINOR]
        for each in faults:
            seen.setdefault(_identity(each), each)
        return [*map(_identity, faults)]

    def about(fault: tuple[str, ...]) -> Result:
        (finding,) = masked(untouched.layout, [seen[fault]])
        return {"rule": finding.rule, "cause": finding.cause, "fix": finding.fix}

    def named(suspect: Suspect) -> Result:
        return suspect._asdict() | {"text": str(suspect), "remedy": suspect.remedy}

    found, unexplained = search(suspects, boot, likely=sum(each.kind == "bundle" for each in suspects))
    return {
        "boots": boots,
        "faults": [
            about(fault) | {"culprits": [*map(named, culprits)], "switch_off": named(culprits[-1])}
            for fault, culprits in found
        ],
        "unexplained": [*map(about, unexplained)],
    }


def switch_off_culprits(layout: Layout, progress: Progress, dsh_bin: str | None, culprits: list[Result]) -> Result:
    """Make the one change that `find_culprits` has proposed, and bring the service back."""
    # The patches for an unlisted bundle's rows stay, for when it is back.
    context = RunContext(check=False, progress=progress, accepted=frozenset({"unknown-id", "missing-credential"}))
    stage = _stage(layout, dsh_bin, context)
    off = {Suspect(each["kind"], each["name"], each["layer"]) for each in culprits}
    aside: list[Path | None] = []

    def prepare() -> None:
        if not off <= {*suspects_in(stage)}:
            raise Problem("the home has changed since it was searched", "run this again")
        aside.append(keep_records(stage, off))
        switch_off(stage, off)
        if (service := stage.service()) and service.running and not service.is_desktop:
            request_restart(stage, "a rescue", False, {})

    transaction = Transaction(stage, prepare, play=_PLAY)
    with stage.findings.cleanup, closing(transaction):
        try:
            transaction.recover()
            prepare()
            transaction.run()
        except InsideHarness:
            raise Problem("an agent cannot rescue the harness that it runs in", "run this from a terminal") from None
    if aside[-1] and not read_service(layout) and running_harnesses(layout):
        stage.warn("restart the harness, which has read those files already")
    return {
        "change": transaction.archived,
        "set_aside": aside[-1] and str(aside[-1]),
        "resumed": transaction.resumed,
        "warnings": stage.findings.take_warnings(),
    }


def undo_rescue(layout: Layout, progress: Progress) -> Result:
    """Take back the last rescue that stands, and no other change."""
    entries = describe_history(layout)["history"]
    rescues = [each["id"] for each in entries if _is_rescue(each) and not each["undone_by"]]
    if not rescues:
        raise Problem("the history has no rescue to undo", "see `dshplay history`")
    # The fault may come back, since that is what is asked. But no running harness is given up for one that cannot boot.
    accepted = frozenset(RULES) - ({"boot-failed"} if running_harnesses(layout) else set())
    return roll_back(layout, progress, None, only=rescues[-1], accepted=accepted) | {"rescue": rescues[-1]}


def _is_rescue(entry: Result) -> bool:
    return entry["play"] == _PLAY and not entry["playbook"]


STEPS: dict[str, Callable[..., Result]] = {
    "find": find_culprits,
    "switch_off": switch_off_culprits,
    "undo": undo_rescue,
}
