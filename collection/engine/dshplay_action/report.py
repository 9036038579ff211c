"""What came of the play, as the result of an Ansible task."""

import re
from collections.abc import Iterable, Iterator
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


def _results(task: dict[str, Any]) -> list[dict[str, Any]]:
    """A task's one result, or those of its loop."""
    return list(task.get("results", [task]))


def _failures(tally: Tally) -> Iterator[str]:
    """Why the play has failed. A failure that a block has rescued is in `tasks`, but no longer counted."""
    failed = [task for task in tally.tasks if task["status"] == "failed"]
    for task in failed[len(failed) - tally.failed :]:
        yield from (f"{task['name']}: {each.get('msg', '')}" for each in _results(task) if each["status"] == "failed")
    yield from (task["msg"] for task in tally.tasks if task["status"] == "unknown")
    yield from map(leftover_line, tally.leftovers)
    if "rolled back" in tally.outcome:
        yield f"The change was {tally.outcome}."


class Report:
    """Hears the play's events. `places` names each line of `playbook`, which is no file that a user could open."""

    def __init__(self, job: Job, playbook: Path, places: list[str], secrets: Secrets) -> None:
        self._job, self._playbook, self._places, self._secrets = job, playbook, places, secrets
        self.warnings: list[str] = []
        self._has_acted = False  # a command or its like has changed something, which no rollback takes back

    def play(self, name: str, hosts: list[str]) -> None:
        pass

    def advance(self, progress: Progress | None) -> None:
        pass

    def event(self, host: str, event: Event) -> None:
        if event["event"] == "warning":
            self.warnings.append(event["text"])
        elif event["event"] == "task" and (event["status"] == "changed" or event.get("has_changed")):
            self._has_acted |= self._acts_at_once(event["module"])

    def _acts_at_once(self, name: str) -> bool:
        found = find_module(name, self._playbook.parent)
        cls = module.load(found) if found else module.Module
        return issubclass(cls, module.Action) and cls.after_success is module.Action.after_success

    def _shown(self, text: str) -> str:
        place = rf"{re.escape(str(self._playbook))}(?::(\d+):\d+)?"
        return str(self._secrets.redact(re.sub(place, lambda found: self._places[int(found[1] or 1) - 1], text)))

    def _task(self, task: dict[str, Any]) -> dict[str, Any]:
        kept = {key: value for key, value in task.items() if key not in ("diff", "warnings")}
        if "results" in task:
            kept["results"] = [*map(self._task, task["results"])]
        return kept | ({"msg": self._shown(task["msg"])} if isinstance(task.get("msg"), str) else {})

    def refusal(self, problem: Exception) -> dict[str, Any]:
        """For tasks that are refused before the host is asked anything."""
        tally = Tally()
        tally.failed, tally.outcome = 1, "failed"
        return self._result(tally, [str(problem)])

    def result(self, tally: Tally) -> dict[str, Any]:
        has_failed = tally.failed or tally.unreachable
        return self._result(tally, _failures(tally) if has_failed else map(effect_line, tally.harness))

    def _result(self, tally: Tally, lines: Iterable[str]) -> dict[str, Any]:
        result = {
            "changed": self._has_acted if tally.rolled_back else bool(tally.changed or tally.leftovers),
            "failed": bool(tally.failed),
            "outcome": tally.outcome,
            "rolled_back": tally.rolled_back,
            "msg": self._shown("\n".join(lines)),
            "tasks": [*map(self._task, tally.tasks)],
            "harness": tally.harness,
            "leftovers": tally.leftovers,
        }
        if tally.unreachable:
            result["unreachable"] = True
        if self._job.no_log:
            # Ansible shows a failure's message and a warning even so.
            return result | {"msg": f"{tally.outcome}; no_log hides the details"}
        results = [each for task in tally.tasks for each in _results(task)]
        warnings = [*(text for each in results for text in each.get("warnings", ())), *self.warnings]
        result["warnings"] = [*dict.fromkeys(map(self._shown, warnings))]
        diffs = [{"prepared": f"{each['diff']}\n"} for each in results if each.get("diff")]
        return result | ({"diff": diffs} if diffs and not tally.rolled_back else {})
