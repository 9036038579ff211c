"""The collection's way to a host, over commands that take their input at once and give their output at the end."""

import subprocess
import sys

import pytest
from support import eventually

from dshplay.playbook.inventory import Inventory
from dshplay.playbook.planner import Options
from dshplay.playbook.project import Project
from dshplay.playbook.reading import Reader
from dshplay.wire.request import Request
from dshplay_action.link import Link

ASKS = """
    - command: echo hidden-word
      register: word
    - copy: {src: "{{ word.stdout }}", dest: copied}
"""


class Host:
    def __init__(self, site):
        self.site, self.seen, self.last_turn = site, [], None
        self.temporary = site.root / "tmp"
        self.temporary.mkdir()

    def execute(self, command, stdin):
        if len(self.seen) == self.last_turn:
            return {"unreachable": "the link is down"}
        env = self.site.env | {"TMPDIR": str(self.temporary)}
        done = subprocess.run(
            f"echo Welcome; {command}", shell=True, input=stdin, env=env, capture_output=True, text=True
        )
        self.seen.append(command + done.stdout + done.stderr)
        return {"rc": done.returncode, "stdout": done.stdout, "stderr": done.stderr}

    def play(self, tasks, python=sys.executable):
        reader = Reader()
        project = Project(self.site.playbook(tasks), reader, Inventory(reader), Options({}))
        ((_, plan),) = project.rollouts()[0].batches[0]

        def hear(event):
            if event["event"] == "ask":
                assert [path.stat().st_mode & 0o777 for path in self.temporary.iterdir()] == [0o700]
                return project.states["localhost"].questions[event["question"]](event)
            return None

        link = Link(self.execute, python, {"DSHPLAY_STORE": self.site.root / "store"})
        return link.ask(Request("play", {"plan": plan}), hear)


@pytest.fixture
def host(site):
    site.write("hidden-word", "asked for")
    return Host(site)


def test_a_host_asks_for_the_code_and_for_a_file_and_nothing_readable_is_printed(site, host):
    answer = host.play(ASKS)
    assert answer.result["registered"]["word"]["stdout"] == "hidden-word"
    assert (site.project / "copied").read_text() == "asked for"
    assert len(host.seen) == 3 and "hidden-word" not in "".join(host.seen)
    eventually(lambda: not [*host.temporary.iterdir(), *site.processes()])
    assert host.play("- debug: {}").status == "done" and len(host.seen) == 4


def test_a_lost_link_leaves_the_outcome_unknown(host):
    host.last_turn = 1
    answer = host.play(ASKS)
    assert answer.status == "unknown" and "the link is down" in answer.message


def test_a_host_without_python_says_what_it_needs(host):
    answer = host.play(ASKS, python="/no/python")
    assert answer.status == "failed" and "Python 3.10 or later as /no/python" in answer.message
