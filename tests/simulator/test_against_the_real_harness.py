"""The same scenes on the simulator and on the real harness end alike, as the model sees them."""

import signal

import pytest
from support.live import CONTINUE
from support.model import say
from support.simulator.changes import CHANGES, at_work, check_work
from support.simulator.home import apply

SCENES = {
    "a live value": ("- dsh_row: {id: agent-loop, config: {maxParallelToolCalls: 3}}", CHANGES["a live value"].tasks),
    "a restart": ("- dsh_restart:",) * 2,
    "a crash": signal.SIGKILL,
    "a stop by a signal": signal.SIGTERM,
}


def on_the_simulator(root, scene):
    with at_work(root, CHANGES["a reload"]) as world:
        harness = world.harness
        if isinstance(scene, tuple):
            apply(world, scene[1])
        else:
            world.crashed.append(("harness", "in the tool call"))
            (world.machine.kill if scene == signal.SIGKILL else world.machine.terminate)(harness.process)
            world.until(lambda: world.harness not in (harness, None))
        check_work(world)
        busy, stopped = world.sessions["busy"], world.sessions["stopped"]
        return {
            "same process": world.harness is harness,
            "prompts": [text for text in busy.texts() if CONTINUE not in text],
            "told to go on": sum(CONTINUE in text for text in busy.texts()),
            "the call ended": not busy.cut,
            "stopped session": (len(stopped.turns), len(stopped.inbox)),
        }


def on_the_real_harness(live, scene):
    live.start().session("stopped", say(600))
    live.prompt("stopped", "left")
    live.stop("stopped")
    live.goal("goal")
    live.session("busy", live.long_call("busy"))
    for name in ("first", "second"):
        live.prompt("busy", name)
    live.until(live.marks)
    pid = live.status()["pid"]
    if not isinstance(scene, tuple):
        live.kill(scene)
    elif "restart" in scene[0]:
        live.while_draining("apply", live.site.playbook(scene[0]))
    else:
        live.apply(scene[0])
    live.go()
    live.until(lambda: live.model.finished("second"))
    live.goes_on("goal")
    return {
        "same process": live.status()["pid"] == pid,
        "prompts": live.model.prompts("busy"),
        "told to go on": live.model.heard("busy", CONTINUE),
        "the call ended": "(no output)" in live.model.of("busy")[-1].history,
        "stopped session": (len(live.model.of("stopped")), len(live.until(lambda: live.queue("stopped")))),
    }


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name != "a crash")) for name in SCENES]
)
def test_both_end_alike(root, live, name):
    assert on_the_simulator(root, SCENES[name]) == on_the_real_harness(live, SCENES[name])
