"""Power through shutdown.exe and SetSuspendState."""

from __future__ import annotations

import ctypes
import struct
import sys
from ctypes import byref, c_uint64
from ctypes.wintypes import BOOLEAN

assert sys.platform == "win32"

from dshplay.keeper.power.refusals import PowerProblem, Refusal
from dshplay.system import programs
from dshplay.system.native.windows_api import advapi32, kernel32, ntdll, own_token
from dshplay.system.native.windows_programs import system_program

# ES_CONTINUOUS | ES_SYSTEM_REQUIRED, which still lets the display go off.
_HOLD = "import ctypes,os;ctypes.windll.kernel32.SetThreadExecutionState(0x80000001) or os._exit(1);os.read(0,1)"
_SWITCHES = {"shutdown": "/s", "reboot": "/r"}
_TIME_OF_DAY, _PRIVILEGE_ENABLED = 3, 2
# Offsets in SYSTEM_POWER_CAPABILITIES.
_S1_TO_S3, _MODERN_STANDBY = slice(3, 6), 20

powrprof = ctypes.WinDLL("powrprof", use_last_error=True)
powrprof.SetSuspendState.argtypes = [BOOLEAN] * 3
powrprof.SetSuspendState.restype = powrprof.GetPwrCapabilities.restype = BOOLEAN
kernel32.GetTickCount64.restype = c_uint64


def epoch() -> tuple[str, float]:
    times, awake = (ctypes.c_int64 * 6)(), c_uint64()
    ntdll.NtQuerySystemInformation(_TIME_OF_DAY, times, ctypes.sizeof(times), None)
    kernel32.QueryUnbiasedInterruptTime(byref(awake))
    # Setting the clock moves the boot time and its bias alike.
    return str(times[0] - times[4]), kernel32.GetTickCount64() / 1e3 - awake.value / 1e7


def sleep_locks() -> list[list[str]]:
    return [[sys.executable, "-I", "-S", "-c", _HOLD]]


def _enable_privilege(action: str) -> None:
    luid = ctypes.create_string_buffer(8)
    advapi32.LookupPrivilegeValueW(None, "SeShutdownPrivilege", luid)
    wanted = struct.pack("<I8sI", 1, luid.raw, _PRIVILEGE_ENABLED)
    with own_token() as token:
        # It reports success for a privilege that the user lacks, and says so only in the last error.
        if not advapi32.AdjustTokenPrivileges(token, False, wanted, 0, None, None) or ctypes.get_last_error():
            fix = 'have an administrator grant the right "Shut down the system"'
            raise PowerProblem(Refusal.NO_WINDOWS_RIGHT, f"Windows does not let this user {action} the machine", fix)


def check_permission(action: str) -> None:
    _enable_privilege(action)
    if action != "sleep":
        return
    capabilities = ctypes.create_string_buffer(128)
    powrprof.GetPwrCapabilities(capabilities)
    # Either machine would hibernate instead, or do nothing.
    if capabilities.raw[_MODERN_STANDBY]:
        fix = "use shutdown; or use `keep_awake`, and let Windows sleep by its own timer"
        raise PowerProblem(Refusal.UNSUPPORTED, "this machine has Modern Standby, which a program cannot enter", fix)
    if not any(capabilities.raw[_S1_TO_S3]):
        fix = "see `powercfg /a`, or choose another action"
        raise PowerProblem(Refusal.UNSUPPORTED, "this machine does not support sleep", fix)


def act(action: str) -> None:
    check_permission(action)
    if action == "sleep":
        if not powrprof.SetSuspendState(False, False, False):
            said = ctypes.FormatError(ctypes.get_last_error())
            raise PowerProblem(Refusal.SYSTEM_REFUSED, f"Windows refused to sleep: {said}", said=said)
        return
    # Any longer timeout would imply /f, which discards other programs' unsaved work.
    finished = programs.run([system_program("shutdown.exe"), _SWITCHES[action], "/t", "0"], timeout=120)
    if finished.rc:
        raise PowerProblem(Refusal.SYSTEM_REFUSED, f"shutdown.exe failed: {finished.tail(3)}", said=finished.tail(3))
