"""Homes for the simulator, and the work that is going on in them."""

import json
import shutil
import textwrap

from dshplay.playbook.inventory import Inventory
from dshplay.playbook.planner import Options
from dshplay.playbook.project import Project
from dshplay.playbook.reading import Reader
from support.simulator.agents import Session
from support.simulator.harness import BUNDLE

CALL = 4  # the seconds of the busy session's tool call: longer than a trial


def executable(root, version="0.2.1"):
    return root / version / "dsh"


def make_home(root):
    """An empty profile, and two releases to boot it with."""
    shutil.rmtree(root, ignore_errors=True)
    profile = root / ".dsh" / "profiles" / "web"
    profile.mkdir(parents=True)
    (profile / "package.json").write_text(json.dumps({"dsh": {"profile": {"bundles": [BUNDLE]}}}))
    (profile / "cordis.patch.yml").write_text("[]\n")
    for version in ("0.2.1", "0.2.2"):
        executable(root, version).parent.mkdir()
        executable(root, version).touch()


_plans = {}


def plan_of(root, tasks, version="0.2.1"):
    """The plan that the controller makes of these tasks."""
    if (root, tasks, version) not in _plans:
        variables = json.dumps({"dsh_home": str(root / ".dsh"), "dsh_bin": str(executable(root, version))})
        playbook = root / "play.yml"
        playbook.write_text(f"- hosts: localhost\n  vars: {variables}\n  tasks:\n{textwrap.indent(tasks, '    ')}\n")
        reader = Reader()
        (rollout,) = Project(playbook, reader, Inventory(reader, ()), Options({})).rollouts()
        (((_, _plans[root, tasks, version]),),) = rollout.batches
    return _plans[root, tasks, version]


def apply(world, tasks, version="0.2.1"):
    """Run a play, and as the controller does, hand it over if it asks for that."""
    plan = plan_of(world.root, tasks, version)
    caller = world.run("play", plan=plan)
    if has_succeeded(caller) and (deferred := caller.result.get("deferred")):
        assert has_succeeded(world.run("hand_over", plans=[plan], **deferred))
    return caller


def has_succeeded(caller):
    return isinstance(caller.result, dict) and not caller.result.get("failed")


def start_work(world):
    """Start a looping goal, a long tool call with two prompts queued, and a session that a person has stopped."""
    world.sessions = {
        "goal": Session("goal", has_goal=True),
        "busy": Session("busy", calls={"busy": CALL}).queue("busy", "first", "second"),
        "stopped": Session("stopped").queue("stopped", "left"),
    }
    world.until(lambda: world.harness and world.harness.is_ready)
    agents = {name: world.harness.load(name) for name in world.sessions}
    agents["goal"].is_armed = True
    for agent in agents.values():
        agent.wake()
    agents["stopped"].stop_by_person()
    world.machine.wake(world.harness.process)
    world.until(lambda: world.sessions["busy"].began)
