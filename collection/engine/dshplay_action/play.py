"""Making a play of an Ansible task, and running it as `dshplay apply` would."""

import json
import re
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.fleet.answer import Answer
from dshplay.fleet.rollout import Runner
from dshplay.fleet.transport import Listener, Transport
from dshplay.harness.syntax.source import Source
from dshplay.language.plan import Emit, Plan
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import Host, Inventory
from dshplay.playbook.lock import LockFile
from dshplay.playbook.planner import Options, Target
from dshplay.playbook.project import Project
from dshplay.playbook.reading import File, Reader
from dshplay.playbook.sources import PlaySource
from dshplay.wire.request import Request
from dshplay_action import ansible
from dshplay_action.ansible import Job
from dshplay_action.link import Link
from dshplay_action.report import Report
from dshplay_action.variables import AnsibleHost, learn_secrets

_NAME = "dshplay.dsh.apply"  # in the history, and in place of a file's name


class _ThroughAnsible(Transport):
    def __init__(self, listener: Listener, link: Link) -> None:
        super().__init__(listener, None, 1)
        self._link = link

    def ask_one(self, target: Target, request: Request, emit: Emit) -> Answer:
        if target.connection is None:  # a task that is delegated to the controller
            return super().ask_one(target, request, emit)
        if request.name == "play" and request.arguments["plan"].is_errand:
            # Only Ansible knows where that name leads.
            raise Problem("here `delegate_to` can name only localhost", "make it an Ansible task of its own")
        return self._link.ask(request, emit)


class _Project(Project):
    def _plan(
        self, play: PlaySource, host: Host, batch: dict[str, Any], controller: LocalController, problems: list[Problem]
    ) -> tuple[Target, Plan]:
        controller.secrets = self.reader.secrets  # which gains more as Ansible's variables are fetched
        return super()._plan(play, host, batch, controller, problems)


def _flow(value: Any) -> str:
    """Write data as one line of YAML. Ansible has rendered it, so braces that are still in it are only text."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    text = re.sub(r"[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", _escaped, json.dumps(value, ensure_ascii=False))
    return f"!unsafe {text}" if re.search(r"\{[{%]", text) else text


def _escaped(character: re.Match[str]) -> str:
    """JSON leaves these as they are, but to YAML they are line breaks, or forbidden."""
    return f"\\u{ord(character[0]):04x}"


def _playbook(job: Job) -> dict[str, str]:
    """Write the play. Each line is under the words that tell a user where a problem in it is."""
    given = job.arguments
    lines = {"the task": f"- {{name: {_NAME}, hosts: all, no_log: {_flow(job.no_log)},"}
    lines["`soak`"] = f"  soak: {_flow(given.get('soak') or 0)}, tasks: ["
    if given.get("file") is not None:
        lines["`file`"] = f"  {_flow({'import_tasks': {'file': given['file']}})},"
    for number, task in enumerate(given.get("tasks") or (), 1):
        lines[f"item {number} of `tasks`"] = f"  {_flow(task)},"
    lines["`handlers`"] = "  ], handlers: ["
    for number, handler in enumerate(given.get("handlers") or (), 1):
        lines[f"item {number} of `handlers`"] = f"  {_flow(handler)},"
    return lines | {"the end": "  ]}"}


def _run(job: Job, reader: Reader, text: str, report: Report) -> dict[str, Any]:
    path = Path(job.directory, _NAME)
    reader.files[path] = File(Source(str(path), text.encode(errors="replace"), private=True), reader, "bad-playbook")
    inventory, lock = Inventory(reader), LockFile(path)
    host = inventory.hosts[job.host] = AnsibleHost(job.host, inventory)
    options = Options({"hostvars": host.hostvars}, check=job.check, diff=job.diff, lock=lock, verbosity=job.verbosity)
    project = _Project(path, reader, inventory, options)
    project.search = tuple(map(Path, job.search))
    rollouts = project.rollouts()

    runner = Runner(report, None, 1)
    link = Link(
        lambda command, stdin: ansible.ask("execute", command=command, stdin=stdin), job.python, job.environment
    )
    runner.transport = _ThroughAnsible(runner.transport.listener, link)
    runner.run(rollouts)
    tally = runner.tallies[job.host]
    if not job.check and tally.outcome in ("ok", "changed"):
        lock.save()
    report.warnings += lock.warnings
    return report.result(tally)


def main() -> None:
    job, reader = Job(**ansible.read()), Reader()
    learn_secrets(job.sources, reader.secrets)
    reader.secrets.add_named(job.environment)
    lines = _playbook(job)
    report = Report(job, Path(job.directory, _NAME), list(lines), reader.secrets)
    try:
        result = _run(job, reader, "\n".join(lines.values()), report)
    except (Problem, OSError) as problem:
        result = report.refusal(problem)
    ansible.tell("finish", **result)
