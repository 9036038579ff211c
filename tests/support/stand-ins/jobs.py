"""launchctl and schtasks for a system that has neither. It takes only the forms that their manuals give.

A job is read from its plist or XML and started with a bare environment. `login` starts what a login would.
These files in ~/jobs change how launchd behaves: `settle` holds the seconds for which `bootstrap` fails after a
`bootout`, `refusal` an exit code with which it always fails, and `logged-out` takes the user's domain away.
"""

import fcntl
import json
import os
import plistlib
import re
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

JOBS = Path.home() / "jobs"
DOMAIN = f"gui/{os.getuid()}"


def start(name, argv):
    env = {"HOME": str(Path.home()), "PATH": "/usr/bin:/bin", "JOB": name}
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    (JOBS / f"{name}.pid").write_text(
        str(subprocess.Popen(argv, env=env, cwd="/", start_new_session=True, **quiet).pid)
    )


def bootstrap(plist):
    agent = plistlib.loads(Path(plist).read_bytes())
    assert not Path(plist).stat().st_mode & 0o022
    with (JOBS / agent["Label"]).open("x") as loaded:
        json.dump(agent["ProgramArguments"], loaded)
    if agent["RunAtLoad"]:
        start(agent["Label"], agent["ProgramArguments"])


def running_pid(label):
    with suppress(OSError):
        pid = int((JOBS / f"{label}.pid").read_text())
        if Path(f"/proc/{pid}/cmdline").read_bytes():
            return pid
    return None


def setting(name):
    return float((JOBS / name).read_text()) if (JOBS / name).exists() else 0


def fail(code, message):
    print(message, file=sys.stderr)
    sys.exit(code)


def launchctl(verb, target, plist=None):
    domain, label = re.fullmatch(r"(\w+/\d+)/?(.*)", target).groups()
    assert domain == DOMAIN and verb in ("print", "enable", "bootstrap", "bootout", "kickstart")
    assert bool(plist) == (verb == "bootstrap")
    if (JOBS / "logged-out").exists():
        fail(125, "Domain does not support specified action")
    fcntl.flock(calls, fcntl.LOCK_EX)  # launchd does one thing at a time
    if verb in ("print", "bootout", "kickstart") and not (JOBS / label).exists():
        fail(113, f'Could not find service "{label}" in domain')
    if verb == "bootstrap":
        if code := int(setting("refusal")):
            fail(code, f"Bootstrap failed: {code}: Service is disabled")
        if time.time() < setting("booted-out") + setting("settle"):
            fail(5, "Bootstrap failed: 5: Input/output error")
        try:
            bootstrap(plist)
        except FileExistsError:
            fail(37, "Bootstrap failed: 37: Operation already in progress")
    elif verb == "bootout":
        (JOBS / label).unlink()
        (JOBS / "booted-out").write_text(str(time.time()))
        if pid := running_pid(label):
            os.kill(pid, signal.SIGTERM)
    elif verb == "kickstart" and not running_pid(label):
        start(label, json.loads((JOBS / label).read_text()))
    elif verb == "print" and (pid := running_pid(label)):
        print(f"{target} = {{\n\tstate = running\n\tpid = {pid}\n}}")


def run_task(path):
    action = ElementTree.fromstring(path.read_bytes()).find("{*}Actions/{*}Exec")
    start(path.stem, shlex.split(f"{action.findtext('{*}Command')} {action.findtext('{*}Arguments')}"))


def schtasks(verb, option, name, *rest):
    task = JOBS / f"{name}.xml"
    assert option == "/tn"
    match verb, *rest:
        case "/create", "/xml", file, "/f":
            task.write_bytes(Path(file).read_bytes())
        case "/query", "/xml":
            print(task.read_text("utf-16"))
        case "/delete", "/f":
            task.unlink()
        case ("/run",):
            run_task(task)
        case _:
            raise AssertionError


def login():
    for loaded in JOBS.glob("*.pid"):
        loaded.with_suffix("").unlink(missing_ok=True)
    for plist in Path.home().glob("Library/LaunchAgents/*.plist"):
        bootstrap(plist)
    for task in JOBS.glob("*.xml"):
        if "<LogonTrigger>" in task.read_text("utf-16"):
            run_task(task)


JOBS.mkdir(exist_ok=True)
calls = (JOBS / "calls").open("a")
print(json.dumps(sys.argv[1:]), file=calls, flush=True)
try:
    {"launchctl": launchctl, "schtasks": schtasks, "login": login}[sys.argv[1]](*sys.argv[2:])
except AssertionError, OSError:
    sys.exit(1)
