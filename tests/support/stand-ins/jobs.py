"""launchctl and schtasks for a system that has neither. It takes only the forms that their manuals give.

A job is read from its plist or XML and started with a bare environment. `login` starts what a login would.
"""

import json
import os
import plistlib
import re
import shlex
import signal
import subprocess
import sys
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
    (JOBS / agent["Label"]).touch(exist_ok=False)
    if agent["RunAtLoad"]:
        start(agent["Label"], agent["ProgramArguments"])


def launchctl(verb, target, plist=None):
    domain, label = re.fullmatch(r"(\w+/\d+)/?(.*)", target).groups()
    assert (
        domain == DOMAIN
        and verb in ("print", "enable", "bootstrap", "bootout")
        and bool(plist) == (verb == "bootstrap")
    )
    if verb == "bootstrap":
        bootstrap(plist)
    elif verb == "bootout":
        (JOBS / label).unlink()
        with suppress(ProcessLookupError):
            os.kill(int((JOBS / f"{label}.pid").read_text()), signal.SIGTERM)
    elif verb == "print":
        assert (JOBS / label).exists()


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
with (JOBS / "calls").open("a") as calls:
    print(json.dumps(sys.argv[1:]), file=calls)
try:
    {"launchctl": launchctl, "schtasks": schtasks, "login": login}[sys.argv[1]](*sys.argv[2:])
except (AssertionError, OSError):
    sys.exit(1)
