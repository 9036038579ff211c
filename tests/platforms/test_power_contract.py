"""What every power back end must do, up to its last call into the system. That call is never the real one."""

import ctypes
import importlib
import json
import os
import subprocess
import sys
import time

import pytest

from dshplay.errors import Problem
from dshplay.keeper.power.backends import backend as native
from dshplay.protocol.power_policy import ACTIONS
from dshplay.system import programs


class Machine:
    """Notes each call that would change the power state."""

    def __init__(self, monkeypatch):
        self.patch, self.calls, self.allows, self.fails = monkeypatch.setattr, [], True, False
        self.patch(programs, "run", lambda argv, **_: self.answer([*map(str, argv)]))

    def last_call(self, *call):
        self.calls.append(call)
        return programs.Finished(int(self.fails), "", "it said no" * self.fails)


class Linux(Machine):
    name, expected = "linux", {"shutdown": "PowerOff b false", "reboot": "Reboot b false", "sleep": "Suspend b false"}

    def answer(self, argv):
        assert argv[0] == "busctl" and "org.freedesktop.login1.Manager" in argv
        if argv[-1] == "ListInhibitors" or argv[-1].startswith("Can"):
            value = [] if argv[-1] == "ListInhibitors" else "yes" if self.allows else "challenge"
            return programs.Finished(0, json.dumps({"data": [value]}), "")
        return self.last_call(*argv[-3:])


class MacUser(Machine):
    name, uid = "macos", 501
    expected = {
        "shutdown": 'osascript -e tell application "System Events" to shut down',
        "reboot": 'osascript -e tell application "System Events" to restart',
        "sleep": "pmset sleepnow",
    }

    def prepare(self):
        self.patch(os, "geteuid", lambda: self.uid if self.allows else 502)
        self.patch(self.backend, "_console_user", lambda: 501)

    def answer(self, argv):
        return programs.Finished(0, "80", "") if "count processes" in argv[-1] else self.last_call(*argv)


class MacRoot(MacUser):
    uid, expected = 0, {"shutdown": "shutdown -h now", "reboot": "shutdown -r now", "sleep": "pmset sleepnow"}


class Windows(Machine):
    name, states = "windows", {5: 1}
    expected = {"shutdown": "shutdown.exe /s /t 0", "reboot": "shutdown.exe /r /t 0", "sleep": "SetSuspendState 0 0 0"}

    def prepare(self):
        def capabilities(buffer):
            for offset, value in self.states.items():
                buffer[offset] = value

        def suspend(*flags):
            assert self.has_privilege()
            return not self.last_call("SetSuspendState", *(str(int(flag)) for flag in flags)).rc

        def look_up(system, name, luid):
            return real(system, name if self.allows else "SeCreateTokenPrivilege", luid)

        real = self.backend.advapi32.LookupPrivilegeValueW
        self.patch(self.backend.advapi32, "LookupPrivilegeValueW", look_up)
        self.patch(self.backend.powrprof, "GetPwrCapabilities", capabilities)
        self.patch(self.backend.powrprof, "SetSuspendState", suspend)

    def has_privilege(self):
        """By the process's real token. 19 is SeShutdownPrivilege."""
        wanted, held = (ctypes.c_uint32 * 5)(1, 1, 19, 0, 0), ctypes.c_int()
        with self.backend.own_token() as token:
            assert self.backend.advapi32.PrivilegeCheck(token, wanted, ctypes.byref(held))
        return held.value

    def answer(self, argv):
        assert os.path.isfile(argv[0]) and os.path.isabs(argv[0])
        return self.last_call(os.path.basename(argv[0]), *argv[1:])


@pytest.fixture(params=[Windows] if sys.platform == "win32" else [Linux, MacUser, MacRoot])
def machine(request, monkeypatch):
    made = request.param(monkeypatch)
    made.backend = importlib.import_module(f"dshplay.keeper.power.backends.{made.name}")
    getattr(made, "prepare", lambda: None)()
    return made


@pytest.mark.parametrize("action", ACTIONS)
def test_checking_does_nothing_and_acting_makes_one_call(machine, action):
    machine.backend.check_permission(action)
    assert not machine.calls
    machine.backend.act(action)
    assert [" ".join(call) for call in machine.calls] == [machine.expected[action]]


@pytest.mark.parametrize("action", ACTIONS)
def test_a_missing_permission_shows_when_arming_and_a_failure_when_acting(machine, action):
    machine.allows = False
    with pytest.raises(Problem, match=f"{action} the machine") as refusal:
        machine.backend.check_permission(action)
    assert refusal.value.fix and not machine.calls
    machine.allows = machine.fails = True
    with pytest.raises(Problem):
        machine.backend.act(action)
    assert len(machine.calls) == 1  # and nothing is tried in its place


def test_the_epoch_stands_still():
    boot, slept = native.epoch()
    time.sleep(0.3)
    assert boot and native.epoch() == (boot, pytest.approx(slept, abs=0.1))


@pytest.mark.skipif(sys.platform != "win32", reason="for Windows")
class TestWindows:
    @pytest.mark.parametrize(("states", "why"), [({20: 1, 6: 1}, "Modern Standby"), ({6: 1, 8: 1}, "does not support")])
    def test_it_never_hibernates_in_place_of_sleep(self, machine, states, why):
        machine.states = states
        for step in (machine.backend.check_permission, machine.backend.act):
            with pytest.raises(Problem, match=why):
                step("sleep")
        assert not machine.calls

    def test_keep_awake_holds_until_its_input_closes(self):
        with subprocess.Popen(native.sleep_locks()[0], stdin=subprocess.PIPE) as holder:
            time.sleep(2)
            assert holder.poll() is None
        assert holder.returncode == 0
