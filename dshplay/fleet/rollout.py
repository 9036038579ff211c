"""Running plays batch by batch, and keeping each host's tally."""

from copy import deepcopy
from typing import Any, Protocol

from dshplay.errors import Problem
from dshplay.fleet.answer import Answer
from dshplay.fleet.transport import Transport
from dshplay.language.plan import SHARED, Event, Plan
from dshplay.playbook.planner import Errand, HostState
from dshplay.playbook.project import Rollout, Target
from dshplay.wire.request import Request


class Tally:
    """As in Ansible, `ok` counts the changed tasks too."""

    def __init__(self) -> None:
        self.ok = 0
        self.changed = 0
        self.failed = 0
        self.skipped = 0
        self.ignored = 0
        self.rescued = 0
        self.unreachable = False
        self.rolled_back = False
        self.outcome = "not started"
        self.leftovers: list[dict[str, Any]] = []  # what a rollback could not put back, and kept
        self.harness: list[dict[str, Any]] = []  # what each play did to the harness, or would
        self.tasks: list[dict[str, Any]] = []

    def count(self, event: Event) -> None:
        status, results = event["status"], event["results"]
        self.ok += status in ("ok", "changed", "ignored")
        self.changed += event.get("has_changed", False)
        if status != "ok":
            setattr(self, status, getattr(self, status) + 1)
        task = {"name": event["name"], "module": event["module"], "changed": status == "changed"}
        alone = results[0] if len(results) == 1 and "item" not in results[0] else {"results": results}
        self.tasks.append(task | alone | {"status": status})

    def mark_rescued(self) -> None:
        self.failed, self.rescued = 0, self.rescued + 1

    def mark_rolled_back(self) -> None:
        if all(each["is_restored"] for each in self.leftovers):
            self.rolled_back, self.outcome = True, "rolled back"


def _needs_controller(plan: Plan) -> bool:
    is_delegated = any(call.delegation is not None for task in plan.all_tasks() for call in task.calls)
    return is_delegated or plan.has_late_steps()


class Progress:
    """How far one play has come through its hosts."""

    def __init__(self, rollout: Rollout) -> None:
        self.batch, self.batches = 0, len(rollout.batches)
        self.hosts = sum(map(len, rollout.batches))
        self.done: set[str] = set()
        self.failed: set[str] = set()  # among those that are done
        self.is_soaking = False

    def finish(self, host: str, is_well: bool) -> None:
        self.done.add(host)
        if is_well:
            self.failed.discard(host)  # it was sent what it lacked, and has run again
        else:
            self.failed.add(host)


class Reporter(Protocol):
    def play(self, name: str, hosts: list[str]) -> None: ...
    def event(self, host: str, event: Event) -> None: ...
    def advance(self, progress: Progress | None) -> None: ...


class Runner:
    def __init__(self, reporter: Reporter, ssh_config: str | None, forks: int) -> None:
        self.reporter = reporter
        self.transport = Transport(self._hear, ssh_config, forks)
        self._undo: list[tuple[Target, dict[str, Any]]] = []  # how to take back each change, oldest first
        self._arms: list[tuple[Target, dict[str, Any]]] = []  # the homes in which a play has armed a power action
        self.tallies: dict[str, Tally] = {}
        self._supplied: set[tuple[str, str]] = set()
        self._checked: dict[tuple[str, str | None], list[Plan]] = {}
        self._states: dict[str, HostState] = {}
        self._answered: dict[str, Plan] = {}  # the last whole plan that each host has asked for
        # What an agent's harness has to leave to its keeper: one play, and then all that follow it.
        self._deferred: dict[tuple[str, str | None], tuple[Target, dict[str, Any]]] = {}

    def _hear(self, host: str, event: Event) -> Any:
        if event["event"] == "ask":
            return self._answer(host, event)
        if event["event"] == "rescued":
            self.tallies[host].mark_rescued()
        elif event["event"] == "task":
            self.tallies[host].count(event)
        return self.reporter.event(host, event)

    def _answer(self, host: str, event: Event) -> Any:
        """Plan what a host asks for, or run it on another host. A problem goes back as text."""
        try:
            answer = self.transport.in_main_thread(lambda: self._states[host].questions[event["question"]](event))
            if isinstance(answer, Plan):
                self._answered[host] = answer
            return self._run_errand(answer) if isinstance(answer, Errand) else answer
        except Problem as problem:
            return str(problem)

    def _run_errand(self, errand: Errand) -> tuple[dict[str, Any], Event]:
        shown: list[Event] = []
        request = Request("play", {"plan": errand.plan})
        answer = self.transport.ask_one(errand.target, request, lambda event: shown.extend(event.get("results", ())))
        if answer.status != "done" or "result" not in answer.result["registered"]:
            raise Problem(f"on {errand.target.name}: {answer.message or shown[-1]['msg']}")
        return answer.result["registered"]["result"], shown[0]

    def run(self, rollouts: list[Rollout]) -> None:
        self.tallies |= {target.name: Tally() for each in rollouts for batch in each.batches for target, _ in batch}
        for rollout in rollouts:
            if not self._roll_out(rollout):
                break
        self.reporter.advance(None)
        for target, arguments in self._deferred.values():
            if any(map(_needs_controller, arguments["plans"])):
                message = "the keeper cannot apply this later, since a step needs the controller"
                answer = Answer("failed", message=f"{message}; apply it from outside the harness, when that is idle")
            else:
                answer = self.transport.ask([(target, Request("hand_over", arguments))])[target.name]
            if answer.status != "done":
                self._record(target.name, answer, "hand over")

    def _roll_out(self, rollout: Rollout) -> bool:
        """Run one play, batch by batch. Returns whether the run goes on."""
        self._states, self._progress = rollout.states, Progress(rollout)
        for batch in rollout.batches:
            self._progress.batch += 1
            due = []
            for target, plan in batch:
                if self._is_well(target.name) and not self._defer(target, plan):
                    due.append((target, plan))
                else:
                    self._progress.finish(target.name, self._is_well(target.name))
            self.reporter.advance(self._progress)
            if self.transport.interrupted or (due and not self._run_batch(rollout, due)):
                return False
        return True

    def _play(self, requests: list[tuple[Target, Request]]) -> dict[str, Answer]:
        def finished(host: str, answer: Answer) -> None:
            self._progress.finish(host, answer.status == "done" and not answer.result["failed"])

        return self.transport.ask(requests, finished)

    def _defer(self, target: Target, plan: Plan) -> bool:
        if deferred := self._deferred.get((target.name, target.become_user)):
            deferred[1]["plans"].append(plan)
        return bool(deferred)

    def roll_back_changed_hosts(self) -> None:
        self._disarm({*self.tallies})
        while self._undo:
            latest = {target.name: (target, change) for target, change in self._undo}
            self._undo = [each for each in self._undo if each not in latest.values()]
            self.reporter.play("Roll back the hosts already changed", list(latest))
            requests = [(target, Request("rollback", change)) for target, change in latest.values()]
            for host, answer in self.transport.ask(requests).items():
                if answer.status == "done":
                    for warning in answer.result["warnings"]:
                        self.reporter.event(host, {"event": "warning", "text": warning})
                    self.tallies[host].mark_rolled_back()
                else:
                    self._record(host, answer, "rollback")

    def _disarm(self, hosts: set[str]) -> None:
        """Cancel what plays have armed on these hosts, since those plays are taken back."""
        due = [arm for arm in self._arms if arm[0].name in hosts]
        self._arms = [arm for arm in self._arms if arm[0].name not in hosts]
        for target, home in due:
            answer = self.transport.ask([(target, Request("power", home | {"verb": "cancel"}))])[target.name]
            if answer.status != "done":
                self._record(target.name, answer, "disarm")

    def _soak(self, seconds: float, changed: list[tuple[Target, dict[str, Any]]]) -> None:
        requests = [(target, Request("soak", {**change, "seconds": seconds})) for target, change in changed]
        for host, answer in self.transport.ask(requests).items():
            if answer.status != "done":
                self._record(host, answer, "soak")
            elif answer.result["harm"]:
                self._record(host, Answer("failed", message=answer.result["harm"]), "soak")
                self.tallies[host].mark_rolled_back()
                self._disarm({host})

    def _is_well(self, host: str) -> bool:
        return not (self.tallies[host].failed or self.tallies[host].unreachable)

    def _run_batch(self, rollout: Rollout, batch: list[tuple[Target, Plan]]) -> bool:
        self.reporter.play(rollout.name, [target.name for target, _ in batch])
        requests = [(target, self._request(target, plan)) for target, plan in batch]
        before = {target.name: deepcopy(self.tallies[target.name]) for target, _ in batch if target.connection}
        self._answered.clear()
        answers = self._ask_batch(requests, rollout.has_run_once)
        while supplied := self._supply(requests, answers):
            self.tallies |= {target.name: deepcopy(before[target.name]) for target, _ in supplied}
            answers |= self._play(supplied)
        for host, answer in answers.items():
            self._record(host, answer, "connect")
        for target, request in requests:
            if effect := answers[target.name].result.get("harness"):
                self.tallies[target.name].harness.append(effect)
            if deferred := answers[target.name].result.get("deferred"):
                self._deferred[target.name, target.become_user] = (
                    target,
                    deferred | {"plans": [self._whole(target, request.arguments["plan"])]},
                )
                if "waits" in deferred:
                    self.tallies[target.name].outcome = "postponed"
        changed = [(target, change) for target, _ in batch if (change := answers[target.name].result.get("change"))]
        self._arms += [(target, home) for target, _ in batch if (home := answers[target.name].result.get("armed"))]
        if rollout.soak and changed:
            self._progress.is_soaking = True
            self._soak(rollout.soak, changed)
            self._progress.is_soaking = False
        self._undo += [(target, change) for target, change in changed if not self.tallies[target.name].rolled_back]
        unwell = [target.name for target, _ in batch if not self._is_well(target.name)]
        self._progress.failed.update(unwell)
        failed = len(unwell)
        if any(answer.status == "not started" for answer in answers.values()):
            return False
        # By default a failed canary stops later batches, but without `serial` the healthy hosts go on.
        tolerated = rollout.max_fail_percentage
        if tolerated is None:
            tolerated = 0 if len(rollout.batches) > 1 else 100
        return failed < len(batch) and failed * 100 <= tolerated * len(batch)

    def _whole(self, target: Target, plan: Plan) -> Plan:
        return self._answered.get(target.name, plan)._replace(registered=plan.registered)

    def _ask_batch(self, requests: list[tuple[Target, Request]], has_run_once: bool) -> dict[str, Answer]:
        """With `run_once`, the first host goes ahead alone, and the others take those tasks' results from it."""
        plans = [request.arguments["plan"] for _, request in requests]
        if len(requests) == 1 or not has_run_once:
            return self._play(requests)
        answers = self._play(requests[:1])
        first = answers[requests[0][0].name]
        if first.status != "done" or first.result["failed"] or "deferred" in first.result:
            return answers | {target.name: Answer("not started") for target, _ in requests[1:]}
        for (_, request), plan in zip(requests[1:], plans[1:], strict=True):
            request.arguments["plan"] = plan._replace(registered=plan.registered | {SHARED: first.result["shared"]})
        return answers | self._play(requests[1:])

    def _supply(
        self, requests: list[tuple[Target, Request]], answers: dict[str, Answer]
    ) -> list[tuple[Target, Request]]:
        """Send a runtime or pnpm to the hosts that could not fetch it. Returns the plays to run again."""
        deliveries = []
        for target, _ in requests:
            lacks = answers[target.name].result.get("lacks")
            if lacks and target.connection and (target.name, lacks[0]) not in self._supplied:
                from dshplay.playbook import offline_downloads

                self._supplied.add((target.name, lacks[0]))
                self.reporter.event(
                    target.name, {"event": "progress", "text": f"sending {lacks[0]} from the controller"}
                )
                try:
                    arguments = {
                        "home": None,
                        "profile": None,
                        "name": lacks[0],
                        "archive": offline_downloads.archive(*lacks),
                    }
                    deliveries.append((target, Request("receive", arguments)))
                except Problem as problem:
                    self.reporter.event(target.name, {"event": "warning", "text": problem.message})
        received = {host for host, answer in self.transport.ask(deliveries).items() if answer.status == "done"}
        return [(target, request) for target, request in requests if target.name in received]

    def _request(self, target: Target, plan: Plan) -> Request:
        plan = plan._replace(registered=self._states[target.name].results)
        earlier = self._checked.get((target.name, plan.become_user), [])
        if plan.check:
            self._checked[target.name, plan.become_user] = [*earlier, plan]
        return Request("play", {"plan": plan, "earlier": earlier})

    def _record(self, host: str, answer: Answer, step: str) -> None:
        tally = self.tallies[host]
        if answer.status == "done":
            self._states[host].results = answer.result["registered"]
            tally.rolled_back = answer.result["rolled_back"]
            tally.leftovers = answer.result.get("leftovers", [])
            failed = "rolled back" if tally.rolled_back else "partly rolled back" if tally.leftovers else "failed"
            tally.outcome = failed if answer.result["failed"] else "changed" if tally.changed else "ok"
            return
        tally.outcome = answer.status
        if answer.status == "failed":
            results = [{"status": "failed", "msg": answer.message}]
            self._hear(host, {"event": "task", "name": step, "module": step, "status": "failed", "results": results})
        elif answer.status != "not started":
            tally.unreachable = True
            tally.tasks.append({"name": step, "status": answer.status, "msg": answer.message})
            self.reporter.event(host, {"event": answer.status, "text": answer.message})
