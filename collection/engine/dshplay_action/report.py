"""What came of the play, as the result of an Ansible task."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from dshplay.cli.display import leftover_line
from dshplay.cli.effect import effect_line
from dshplay.fleet.rollout import Progress, Tally
from dshplay.language.plan import Event
from dshplay.playbook.task_loader import find_module
from dshplay.run import module
from dshplay.secrets import Secrets
from dshplay_action.ansible import Job


class Report:
    """Hears the play's events. `places` names each line of `playbook`, which is no file that a user could open."""

    def __init__(self, job: Job, playbook: Path, places: list[str], secrets: Secrets) -> None:
        self._job, self._playbook, self._places, self._secrets = job, playbook, places, secrets
        self.warnings: list[str] = []
        self._diffs: list[dict[str, str]] = []
        self._failures: list[str] = []
        self._has_acted = False  # a command or its like has changed something, which no rollback takes back

    def play(self, name: str, hosts: list[str]) -> None:
        pass

    def advance(self, progress: Progress | None) -> None:
        pass

    def event(self, host: str, event: Event) -> None:
        kind = event["event"]
        if kind == "task":
            self._task(event)
        elif kind == "rescued":
            self._failures.clear()
        elif kind == "warning":
            self.warnings.append(event["text"])
        elif kind in ("unreachable", "unknown"):
            self._failures.append(event["text"])

    def _task(self, event: Event) -> None:
        for result in event["results"]:
            self.warnings += result.get("warnings", ())
            if diff := result.get("diff"):
                self._diffs.append({"prepared": f"{diff}\n"})
            if event["status"] == result["status"] == "failed":
                self._failures.append(f"{event['name']}: {result.get('msg', 'failed')}")
        if event["status"] == "changed" or event.get("has_changed"):
            self._has_acted |= self._acts_at_once(event["module"])

    def _acts_at_once(self, name: str) -> bool:
        found = find_module(name, self._playbook.parent)
        cls = module.load(found) if found else module.Module
        return issubclass(cls, module.Action) and cls.after_success is module.Action.after_success

    def _task_result(self, task: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in task.items() if key != "diff"}
        return kept | ({"msg": self._shown(task["msg"])} if isinstance(task.get("msg"), str) else {})

    def _shown(self, text: str) -> str:
        place = rf"{re.escape(str(self._playbook))}(?::(\d+):\d+)?"
        return str(self._secrets.redact(re.sub(place, lambda found: self._places[int(found[1] or 1) - 1], text)))

    def refusal(self, problem: Exception) -> dict[str, Any]:
        """For tasks that are refused before the host is asked anything."""
        tally = Tally()
        tally.failed, tally.outcome = 1, "failed"
        self._failures.append(str(problem))
        return self.result(tally)

    def result(self, tally: Tally) -> dict[str, Any]:
        has_failed = bool(tally.failed or tally.unreachable)
        said = [*self._failures, *map(leftover_line, tally.leftovers)]
        if "rolled back" in tally.outcome:
            said.append(f"The change was {tally.outcome}.")
        if not has_failed:
            said = [*map(effect_line, tally.harness)]
        result = {
            "changed": self._has_acted if tally.rolled_back else bool(tally.changed or tally.leftovers),
            "failed": bool(tally.failed),
            "outcome": tally.outcome,
            "rolled_back": tally.rolled_back,
            "msg": self._shown("\n".join(said)),
            "tasks": [*map(self._task_result, tally.tasks)],
            "harness": tally.harness,
            "leftovers": tally.leftovers,
        }
        if tally.unreachable:
            result["unreachable"] = True
        if self._job.no_log:
            # Ansible shows a failure's message and a warning even so.
            return result | {"msg": f"{tally.outcome}; no_log hides the details"}
        result["warnings"] = [*dict.fromkeys(map(self._shown, self.warnings))]
        return result | ({"diff": self._diffs} if self._diffs and not tally.rolled_back else {})
