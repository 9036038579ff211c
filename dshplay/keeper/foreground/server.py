"""The life of `serve`: take the home, apply, keep the keeper running, and stop on a signal."""

from __future__ import annotations

import os
import signal
import time
from contextlib import ExitStack, suppress

from dshplay.errors import Problem
from dshplay.harness.layout import Layout
from dshplay.keeper.foreground import children
from dshplay.keeper.foreground.output import Output
from dshplay.keeper.foreground.shutdown import Shutdown
from dshplay.protocol.service_spec import Manager, read_service
from dshplay.service.liveness import keeper_process
from dshplay.service.managers.choice import serving_lock
from dshplay.service.managers.process import ProcessManager
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, locks

_LOOK_EVERY = 0.2
_KEEPER_RETRY = 2
_LAST_OUTPUT = 0.3


class Server:
    def __init__(self, layout: Layout, stop_within: float) -> None:
        self._layout, self._stop_within = layout, stop_within
        self._output = Output(layout)
        self._held = ExitStack()  # locks, until all that we have started has ended
        self._signalled_at: float | None = None

    def run(self, apply: list[str] | None) -> int:
        """Serve until a signal comes, and return the exit code. `apply` is the command to run first."""
        children.adopt_orphans()
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, self._note_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        had_home = self._layout.home.exists()
        try:
            self._check_service(is_needed=not apply)
            return self._serve(apply) if self._take_home() else 0
        finally:
            self._output.close(_LAST_OUTPUT)
            self._held.close()
            for directory in (self._layout.state, *[self._layout.home] * (not had_home)):
                with suppress(OSError):
                    directory.rmdir()  # a refused playbook leaves nothing behind

    def _note_signal(self, *_: object) -> None:
        self._signalled_at = self._signalled_at or time.monotonic()

    def _check_service(self, *, is_needed: bool) -> None:
        """Refuse a service that we cannot run."""
        spec, home = read_service(self._layout), self._layout.home
        if spec and spec.manager != Manager.PROCESS:
            raise Problem(f"the service in {home} is run by {spec.manager}", "apply it with `manager: process`")
        if is_needed and not (spec and spec.running):
            fix = "name a playbook that has dsh_service; if it sets `dsh_home`, name that with --home"
            raise Problem(f"{home} has no service that is to be started", fix)

    def _take_home(self) -> bool:
        """Wait until nobody else serves the home. Containers that share it cannot see each other's processes."""
        lock = locks.Lock(serving_lock(self._layout))
        self._held.callback(lock.release)
        if not lock.try_acquire():
            self._output.say(f"waiting for the other `serve` of {self._layout.home} to stop")
        while not lock.try_acquire():
            if self._signalled_at:
                return False
            time.sleep(_LOOK_EVERY)
        self._await_last_keeper()
        for directory in (self._layout.home, *self._layout.profile.parent.glob("*")):
            locks.clear_inherited(directory)
        return not self._signalled_at

    def _await_last_keeper(self) -> None:
        """The keeper of a container that was killed ends a moment after its first process."""
        deadline = time.monotonic() + 5
        while locks.is_held(self._layout.state / "keeper.lock") and not keeper_process(self._layout):
            if time.monotonic() > deadline:
                raise Problem(f"a keeper outside this container runs {self._layout.home}", "stop that service first")
            time.sleep(_LOOK_EVERY)

    def _serve(self, apply: list[str] | None) -> int:
        self._output.follow_logs()
        was_running = bool(running_harnesses(self._layout))
        try:
            code = self._apply(apply) if apply else 0
            if not (code or self._signalled_at):
                self._check_service(is_needed=True)
                self._tend()
            return code
        finally:
            # Our own failure is no reason to stop a harness that was running before us.
            if self._signalled_at or not was_running:
                self._stop()

    def _apply(self, argv: list[str]) -> int:
        child = children.spawn(argv, {**os.environ, "DSH_HOME": str(self._layout.home)})
        while not self._signalled_at:
            if (code := children.reap().get(child.pid)) is not None:
                return code
            time.sleep(_LOOK_EVERY)
        return 0

    def _tend(self) -> None:
        self._output.say(f"serving {self._layout.home}; a stop takes {self._stop_within:g} s at most")
        next_look = 0.0
        while not self._signalled_at:
            children.reap()
            if time.monotonic() > next_look:
                self._keep_keeper()
                next_look = time.monotonic() + _KEEPER_RETRY
            time.sleep(_LOOK_EVERY)

    def _keep_keeper(self) -> None:
        """Start the keeper, which starts the harness, unless a run is replacing it or has stopped the service."""
        if any(locks.is_held(self._layout.state / name) for name in ("lock", "keeper.lock")):
            return
        disk.mend(self._layout.state)
        if (spec := read_service(self._layout)) and spec.running:
            if not all(map(os.path.exists, (spec.keeper[0], spec.keeper[-2]))):
                fix = "keep dshplay's store on the volume too, or name the playbook"
                raise Problem(f"the keeper's program has gone: {spec.keeper[-2]}", fix)
            ProcessManager(self._layout, spec).start_keeper()

    def _stop(self) -> None:
        self._output.say("stopping")
        passed = time.monotonic() - self._signalled_at if self._signalled_at else 0
        shutdown = Shutdown(self._layout, self._stop_within - passed, self._output.say)
        self._held.callback(shutdown.release)
        try:
            shutdown.run()
        finally:
            children.end_descendants()
        self._output.say("stopped")
