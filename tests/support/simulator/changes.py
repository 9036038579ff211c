"""Every kind of change, and what must hold after it whatever has crashed on the way."""

import shutil
from contextlib import contextmanager
from typing import NamedTuple

from dshplay.protocol.service_spec import read_service
from dshplay.system import disk
from support.simulator.harness import rows_on_disk
from support.simulator.home import apply, executable, has_succeeded, make_home, start_work
from support.simulator.wiring import simulated

SERVICE = "- dsh_service: {manager: process}\n"
DESKTOP = "- dsh_service: {manager: desktop}\n"
STOPPED = "- dsh_service: {manager: process, state: stopped}\n"
ADAPTER = "- dsh_row: {id: llm, config: {enabled: false}}\n"
ROW = "- dsh_row: {id: system-prompt, config: {personaPrefix: Changed.}}\n"
FAILING_ROW = "- dsh_row: {id: system-prompt, config: {fails: true}}\n"
FAILING_ADAPTER = "- dsh_row: {id: llm, config: {fails: true}}\n"
VALUE = "- dsh_row: {id: model, config: {name: large}}\n"
FAILING_VALUE = "- dsh_row: {id: model, config: {fails: true}}\n"
VARIABLE = "- dsh_env: {name: LEVEL, value: second}\n"
MISSION = "look around"
VICTIMS = ("caller", "keeper", "harness")


class Change(NamedTuple):
    before: tuple[str, ...]  # the plays that made the home
    tasks: str = ""
    command: str = ""  # in place of a play
    arguments: dict = {}
    harness: str = "service"  # or "by hand", or "application"
    version: str = "0.2.1"
    updates_keeper: bool = False
    fails: bool = False
    stopped_first: bool = False


CHANGES = {
    "a live value": Change((SERVICE,), VALUE),
    "a live value that fails": Change((SERVICE,), FAILING_VALUE, fails=True),
    "a new row": Change((SERVICE,), "- dsh_row: {id: new, plugin: 'cordis:group'}\n"),
    "a reload": Change((SERVICE,), ADAPTER),
    "a reload with a new keeper": Change((SERVICE,), SERVICE + ADAPTER, updates_keeper=True),
    "a reload that fails": Change((SERVICE,), SERVICE + FAILING_ADAPTER, updates_keeper=True, fails=True),
    "a restart for two files": Change((SERVICE,), ROW + VARIABLE),
    "a restart that fails": Change((SERVICE,), FAILING_ROW + VARIABLE, fails=True),
    "a restart with a new keeper": Change((SERVICE,), SERVICE + ROW, updates_keeper=True),
    "the restart command": Change(
        (SERVICE,), command="restart", arguments={"force": False, "session": "goal", "mission": MISSION}
    ),
    "a rollback": Change((SERVICE, ROW + VARIABLE), command="rollback", arguments={"to": None}),
    "an upgrade": Change((SERVICE,), SERVICE, version="0.2.2"),
    "a stop": Change((SERVICE,), STOPPED),
    "a start": Change((SERVICE,), SERVICE + ROW, stopped_first=True),
    "a takeover": Change((), SERVICE + ROW, harness="by hand"),
    "a reload with no service": Change((), ROW, harness="by hand"),
    "a restart of the application": Change((DESKTOP,), ROW + VARIABLE, harness="application"),
    "a reload of the application": Change((DESKTOP,), ADAPTER, harness="application"),
}


def _prepare(root, plays):
    """Make the home, or copy it back from when it was first made."""
    kept = root.with_name(f"made-{hash(plays)}")
    if kept.exists():
        shutil.rmtree(root)
        shutil.copytree(kept, root)
        return
    make_home(root)
    with simulated(root) as world:
        for tasks in plays:
            caller = apply(world, tasks)
            assert has_succeeded(caller), caller.events
    for path in root.glob(".dsh/.dshplay/process.json*"):
        path.unlink()  # another world will give the same ids to other processes
    shutil.copytree(root, kept)


@contextmanager
def at_work(root, change):
    """A world that is ready for this change, with agents at work."""
    _prepare(root, change.before)
    with simulated(root) as world:
        if service := read_service(world.layout):
            world.start(service.keeper)
        if change.harness == "by hand":
            world.start([executable(root), "web"])
        elif change.harness == "application":
            world.machine.spawn(lambda: _keep_application_open(world), ["a person"])
        start_work(world)
        if change.stopped_first:
            assert has_succeeded(apply(world, STOPPED))
        world.moments.clear()
        try:
            yield world
        except AssertionError as error:
            story = [f"steps: {' '.join(filter(str.isupper, world.moments))}", f"crashes: {world.crashed}", *world.log]
            raise AssertionError("\n".join([str(error), *story])) from error


def _keep_application_open(world):
    opener = world.machine.current
    while True:
        world.open_application().at_exit.append(lambda: world.machine.wake(opener))
        world.machine.wait()
        world.machine.sleep(0.5)


def make(world, change):
    world.code = "two" if change.updates_keeper else "one"
    return (
        world.run(change.command, **change.arguments) if change.command else apply(world, change.tasks, change.version)
    )


def files_of(world):
    layout = world.layout
    return (*map(disk.read_optional, (layout.patch, layout.env)), read_service(layout))


def _is_settled(world):
    state, harness, service = world.layout.state, world.harness, read_service(world.layout)
    has_workers = any(
        len(each.argv) > 5 and each.argv[0] != world.root and "-I" in each.argv for each in world.machine.living()
    )
    if has_workers or (state / "pending").exists():
        return False
    if not (service and service.running):
        return True
    return bool(harness and harness.is_ready and harness.companion and harness.companion.socket and world.keeper)


def settle(world):
    """Let the host put itself right. Only where there is no keeper for that does it take another run."""

    def is_stuck():
        has_watcher = world.keeper or (world.harness and read_service(world.layout))
        return not has_watcher and not any("-I" in each.argv for each in world.machine.living())

    checked_at = 0

    def is_over():
        nonlocal checked_at
        if world.machine.now < checked_at + 0.5:
            return False
        checked_at = world.machine.now
        return _is_settled(world) or is_stuck()

    world.machine.run_until(is_over, 200)
    if not _is_settled(world):
        assert is_stuck(), "the keeper has not put the home right"
        crashes = len(world.crashed)
        apply(world, "- debug:")
        if len(world.crashed) > crashes:  # that run has met a crash too
            settle(world)
        if (service := read_service(world.layout)) and service.running:
            world.run("resume", session=None, mission=None)
        world.until(lambda: _is_settled(world))


def check_home(world, change, caller, old, new):
    """The files are wholly old or wholly new, as the caller was told, and they are what the harness runs."""
    files = files_of(world)
    assert files in (old, new), "the home is neither wholly old nor wholly new"
    if has_succeeded(caller):
        assert files == new, "success was reported for a change that is not there"
    if world.harness:
        world.wait(0.5)
        assert world.harness.rows == rows_on_disk(world.layout), "the harness runs other rows than the files hold"
        assert world.harness.env == files[1], "the harness has booted with another .env"
        if files[2] and files[2].argv:
            assert world.harness.process.argv == files[2].argv, "the harness is not the service's"
    assert not world.exceptions, world.exceptions


def check_work(world):
    """Each prompt has reached the model once and in order, the goal goes on, and what a person stopped is still."""
    if world.has_unrecorded_work:
        return  # a harness that had no companion yet has crashed
    service = read_service(world.layout)
    # Without a service nothing brings a keeper back, so interrupted work waits on the disk for the next play.
    is_waiting = world.has_harness_crashed or (not world.keeper and any(world.layout.state.glob("work/handoffs/*")))
    if not world.harness or (is_waiting and not service):
        assert has_succeeded(apply(world, SERVICE)), "the harness cannot be started"
    goal, busy, stopped = (world.sessions[name] for name in ("goal", "busy", "stopped"))
    rounds = goal.rounds
    world.machine.run_until(lambda: goal.rounds > rounds + 1 and len(busy.answered) >= 3, 60)
    assert goal.rounds > rounds + 1, "the goal has stopped"
    prompts = [text for identity, text in busy.heard if not identity.startswith("dshplay-")]
    assert prompts == busy.answered == ["busy", "first", "second"], f"heard {prompts}, answered {busy.answered}"
    assert stopped.texts() == ["stopped"], "a session that a person stopped has been woken"
    assert [each["content"][0]["text"] for each in stopped.inbox] == ["left"], "a stopped session has lost its queue"
    assert sum(MISSION in text for text in goal.texts()) <= 1, "a mission has arrived twice"
    if not world.has_harness_crashed:
        assert not busy.cut and not goal.cut, "running work has been cut off"


def undisturbed(root, change):
    """Make the change with no crash, and return its moments and the files that it leaves."""
    with at_work(root, change) as world:
        old = files_of(world)
        caller = make(world, change)
        assert has_succeeded(caller) != change.fails, str(caller.events[-1:]) + str(caller.result)
        moments, new = list(world.moments), files_of(world)
        check_home(world, change, caller, old, new)
        check_work(world)
        is_held = "DRAIN" in moments
        assert not (is_held and world.steps_on_failed_rows), "agents have worked on rows that had not been checked"
        assert (new == old) == (change.fails or change.command == "restart")
    return moments, new


def survives(root, change, new, crashes, delay=0):
    with at_work(root, change) as world:
        world.wait(delay)
        old, world.crashes = files_of(world), crashes
        caller = make(world, change)
        settle(world)
        world.crashes = {}
        check_home(world, change, caller, old, new)
        check_work(world)
    return world
