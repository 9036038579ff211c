"""Where dshplay meets the outside, and what takes the outside's place in a simulation.

The disk is a real directory, in memory where the system has that, on which nothing waits for a flush.
"""

import asyncio
import fcntl
import logging
import os
import signal
import time
from contextlib import contextmanager, suppress

import pytest

from dshplay.change import health, precommit, trial
from dshplay.change.executor import Executor
from dshplay.harness.layout import COMPANION_ROW
from dshplay.keeper.workers import body
from dshplay.protocol import address
from dshplay.run import play
from dshplay.service import code, environment, liveness
from dshplay.store.release import Release
from dshplay.system import disk, processes, programs
from dshplay.system.native import filesystem, launcher, process_table
from dshplay.system.native.status import Status
from support.simulator.harness import BUNDLE, STOCK
from support.simulator.world import World

TRIAL = 2  # seconds


class _Release(Release):
    """A release with two rows, whose version is the name of its executable's folder."""

    def __init__(self, executable, *_):
        self.executable, self.version = executable, executable.parent.name
        self.bundles, self.packaged, self.patches_replaced_groups = {BUNDLE: STOCK}, False, False
        self.imports_settings, self.packages = False, frozenset()

    def plugin_keys(self, _plugin):
        return None

    def has_plugin(self, _plugin):
        return True

    def templates(self):
        return []


def _clock(patch, world):
    patch(time, "time", world.time)
    patch(time, "monotonic", lambda: world.machine.now)
    patch(time, "sleep", world.machine.sleep)


def _processes(patch, world):
    machine, own_pid = world.machine, os.getpid()

    def status(pid):
        process = machine.processes.get(pid)
        if process and process.is_alive:
            return Status(process.parent, f"boot/{pid}", machine.now - process.started)
        return None

    def send_signal(pid, number=signal.SIGKILL):
        (machine.terminate if number == signal.SIGTERM else machine.kill)(machine.processes[pid])

    def run(argv, **_):
        world.commands.append(argv)
        world.after_command()
        return programs.Finished(0, "", "")

    async def in_this_thread(function, *arguments, **options):
        return function(*arguments, **options)

    patch(os, "getpid", lambda: machine.current.pid if machine.current else own_pid)
    patch(os, "kill", send_signal)
    patch(launcher, "kill", send_signal)
    patch(launcher, "start", lambda argv, env, **_: world.start(argv, env))
    patch(programs, "run", run)
    patch(asyncio, "to_thread", in_this_thread)
    patch(process_table, "status", status)
    patch(process_table, "pids", lambda: [each.pid for each in machine.living()])
    patch(process_table, "arguments", lambda pid: machine.processes[pid].argv)
    patch(process_table, "environment", lambda pid: [*map("=".join, machine.processes[pid].env.items())])
    patch(process_table, "directory", lambda pid: str(world.root))
    patch(processes, "sees_the_same", lambda *_: True)
    patch(body, "_say", lambda **message: machine.current.say(**message))
    patch(address, "connect", lambda _layout: world.connect())
    patch(liveness, "await_data", lambda _layout, connection, patience: connection.await_data(patience))


def _disk(patch, world):
    machine, try_lock, move = world.machine, filesystem.try_lock, disk.move

    def lock_until_exit(descriptor, shared=False):
        if not try_lock(descriptor, shared):
            return False
        if not shared:
            holders[descriptor] = process = machine.current
            process.at_exit.append(lambda: unlock(descriptor, process))
        return True

    def unlock(descriptor, process):
        if holders.get(descriptor) is process:
            with suppress(OSError):  # it has been closed
                fcntl.flock(descriptor, fcntl.LOCK_UN)

    def remove_lock(path, descriptor, remove=filesystem.remove_lock):
        holders.pop(descriptor, None)
        remove(path, descriptor)

    def move_at_a_moment(path, to):
        if getattr(machine.current, "is_changing_files", False):
            world.pass_moment(f"replacing {to.name}")
        return move(path, to)

    holders = {}
    patch(filesystem, "try_lock", lock_until_exit)
    patch(filesystem, "remove_lock", remove_lock)
    patch(disk, "move", move_at_a_moment)
    patch(os, "fsync", lambda _: None)
    return holders


def _steps(patch, world):
    perform = Executor.perform

    def perform_at_a_moment(executor, step):
        world.pass_moment(step.name)
        caller = world.machine.current
        caller.is_changing_files = step.name in ("WRITE", "RESTORE_FILES")
        perform(executor, step)
        caller.is_changing_files = False

    patch(Executor, "perform", perform_at_a_moment)


def _installation(patch, world):
    def keeper_command(layout):
        return ["python", "-I", "-S", f"/{world.code}/dshplay/keeper/__main__.py", str(layout.home)]

    patch(Release, "of", _Release)
    patch(code, "keeper_command", keeper_command)
    patch(code, "companion_row", lambda _layout: {"id": COMPANION_ROW, "name": "/companion/index.mjs"})
    patch(environment, "inherited", lambda: {"PATH": "/"})
    patch(environment, "for_keeper", dict)
    # What these would find depends on the real harness, and is tested there.
    patch(precommit, "new_errors", lambda _stage: [])
    patch(play, "warn_about_home", lambda *_: None)
    patch(trial, "stock_faults", lambda _stage: {})
    patch(health.HealthCheck, "pass_trial", lambda *_, **__: time.sleep(TRIAL))


@contextmanager
def simulated(root):
    """A world in this directory, which is the user's home while it lasts."""
    world = World(root)
    with pytest.MonkeyPatch.context() as patches:
        for name, folder in (("HOME", ""), ("DSHPLAY_STORE", "store"), ("XDG_STATE_HOME", "state")):
            patches.setenv(name, str(root / folder))
        patches.delenv("DSH_HOME", raising=False)
        patches.setattr(logging.getLogger("keeper"), "propagate", False)
        patches.setattr(logging.getLogger("keeper"), "handlers", [_Log(world)])
        for part in (_clock, _processes, _steps, _installation):
            part(patches.setattr, world)
        lock_holders = _disk(patches.setattr, world)
        try:
            yield world
        finally:
            world.machine.switch_off()
            for descriptor in lock_holders:
                os.close(descriptor)


class _Log(logging.Handler):
    """Keeps the keeper's log, and the exceptions that it would only have logged."""

    def __init__(self, world):
        super().__init__()
        self.world = world

    def emit(self, record):
        self.world.log.append(f"{self.world.machine.now:.2f} {record.getMessage()}")
        if record.exc_info:
            self.world.exceptions.append(record.exc_info[1])
