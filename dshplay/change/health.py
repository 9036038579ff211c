"""Judging a change by the health check: in a trial copy before it is made, and in the live harness afterwards."""

from __future__ import annotations

from pathlib import Path

from dshplay.change.finding_places import as_problem
from dshplay.change.home_views import HomeViews
from dshplay.change.impact import Impact
from dshplay.change.trial import Trial, stock_faults, without_stock_failures
from dshplay.change.trial_needs import removes_key
from dshplay.errors import Problem, Problems
from dshplay.harness.findings import Baseline, Finding, Harm, baseline, is_worse
from dshplay.harness.health import Facts
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.service.keeper_session import KeeperSession
from dshplay.service.live_health import Health, ask_health, live_health

# Faults of a copy that its placeholder keys cannot have caused.
_CERTAIN = ("sessions-unreadable", "unknown-preset")


class HealthCheck:
    """The checks of one change. They refuse what it makes worse, and warn of what was wrong already."""

    def __init__(self, views: HomeViews, keeper: KeeperSession) -> None:
        self._views, self._keeper = views, keeper
        self._had_profile = views.layout.manifest.exists()
        self._in_trial: Baseline = {}
        self._open_errors: dict[str, Facts] | None = None
        self._before: Health | None = None  # of the live harness, if one was there to ask

    def pass_trial(self, impact: Impact, session: Path | None, *, is_verified: bool) -> None:
        """Boot a copy of the changed home. `is_verified` says that a live harness will be checked afterwards."""
        staged = self._views.staged
        staged.context.progress("booting a trial copy")
        trial = Trial(staged, session)
        found = trial.findings()
        self._in_trial, self._open_errors = baseline(found), trial.open_errors
        suspects = [each for each in found if self._is_suspect(each, impact)]
        if is_verified and any(each.rule == "boot-failed" for each in suspects):
            refused = suspects  # whoever is to blame
        else:
            refused = self._brought_by_change(suspects, impact)
        if is_verified and not refused:
            refused = self._waiting_for_a_start(suspects)
        if refused:
            raise Problems(_refusal(staged, each, "in the trial boot, ") for each in refused)
        if not is_verified:
            for each in found:
                if each.is_error:  # a copy's warnings may come of its placeholder keys
                    _warn(staged, each)

    def _is_suspect(self, finding: Finding, impact: Impact) -> bool:
        """Whether a fault is worth the second boot that shows whether it was there before."""
        if finding.rule in self._views.staged.context.accepted:
            return False
        if finding.rule != "missing-credential":
            return finding.is_error
        chooses_key = any(str(row).startswith(("llm-", "agent-default-model", "credentials")) for row in impact.rows)
        return self._had_profile and (chooses_key or removes_key(self._views))

    def _brought_by_change(self, suspects: list[Finding], impact: Impact) -> list[Finding]:
        staged = self._views.staged
        if not suspects or not staged.writes:
            return []
        if self._had_profile and self._views.untouched.harness.find():
            staged.context.progress("booting a copy without the change, to compare")
            before = baseline(Trial(self._views.untouched).findings())
        else:
            before = stock_faults(staged)
        return [each for each in suspects if is_worse(each, before, impact.rows)]

    def _waiting_for_a_start(self, suspects: list[Finding]) -> list[Finding]:
        """Find old faults on the disk that would stop a harness which, as long as it runs, still starts sessions."""
        fatal = [each for each in suspects if each.rule in _CERTAIN]
        live = live_health(self._views.layout, "start") if fatal else None
        if not (live and live.is_complete):
            return []
        # One that cannot list its sessions any more goes on with those that it has.
        stopped = (each.harm is Harm.STOPS_WORK and each.rule != "sessions-unreadable" for each in live.findings)
        return [] if any(stopped) else fatal

    def note_before(self) -> None:
        """Ask the running harness how it is, before it sees the change."""
        self._before = ask_health(self._keeper.ask, "glance")

    def verify(self, service: ServiceSpec | None, impact: Impact) -> None:
        """Check the live harness, which now has the change."""
        stage = self._views.as_on_disk(service)
        health = ask_health(self._keeper.ask, "thorough", openErrors=self._open_errors)
        refused = []
        for each in without_stock_failures(stage, health.findings):
            if impact and each.rule not in stage.context.accepted and self._is_new(each, stage, impact):
                refused.append(_refusal(stage, each))
            else:
                _warn(stage, each)
        if refused:
            raise Problems(refused)

    def _is_new(self, finding: Finding, stage: Stage, impact: Impact) -> bool:
        is_about_row = finding.rule.startswith("row-")
        if finding.subject in (self._open_errors or ()) and finding.key in self._in_trial:
            return False  # the trial has judged it
        if self._before and (self._before.is_complete or is_about_row):
            still_fails = is_about_row and impact.rows.get(finding.row) is not None
            return still_fails or is_worse(finding, baseline(self._before.findings))
        # There is nothing live to compare with, so only what was changed can be blamed.
        if not finding.is_error or finding.key in self._in_trial:
            return False
        row = stage.profile.tree().find(finding.row) if stage.harness.find() else None
        return not self._had_profile or finding.row in impact.rows or bool(impact.packages and row and row.layer.path)


def _refusal(stage: Stage, finding: Finding, prefix: str = "") -> Problem:
    problem = as_problem(stage, finding, prefix)
    if finding.rule == "missing-credential":
        problem.fix += "; to go without, list missing-credential in the variable `dsh_accept`"
    return problem


def _warn(stage: Stage, finding: Finding) -> None:
    stage.warn(f"{as_problem(stage, finding).message}; {finding.fix}")
