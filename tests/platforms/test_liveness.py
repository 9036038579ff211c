"""Only a keeper that hangs is ended, and only this home's. The keeper here is a few lines that can be slow."""

import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from dshplay.harness.layout import Layout
from dshplay.service import liveness
from dshplay.service.liveness import Condition
from dshplay.system import disk

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs signals and socket files")

KEEPER = """
import fcntl, os, socket, sys, time
os.chdir(sys.argv[1] + "/.dshplay")
lock = open("keeper.lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
server = socket.socket(socket.AF_UNIX)
server.bind("keeper.sock")
server.listen()
if not os.environ["REACHABLE"]:
    os.unlink("keeper.sock")
print("up", flush=True)
exec(os.environ["FIRST"])
while connection := server.accept()[0]:
    try:
        connection.recv(1000)
        connection.sendall(b'{"id": 1, "result": false}\\n')
    except OSError:
        pass
"""
PATIENCE = 1.5


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts a keeper that runs some code before it answers. Returns its home and its process."""
    monkeypatch.setattr(liveness, "KEEPER_PATIENCE", PATIENCE)
    started = []

    def start(first="", home="home", program="dshplay/keeper/__main__.py", more=(), reachable=True):
        layout, script = Layout(tmp_path / home), tmp_path / program
        disk.make_private_directory(layout.state)
        disk.make_private_directory(script.parent)
        script.write_text(KEEPER)
        argv = [sys.executable, "-I", "-S", script, layout.home, *more]
        env = os.environ | {"FIRST": first, "REACHABLE": "yes" if reachable else ""}
        started.append(subprocess.Popen(argv, env=env, stdout=subprocess.PIPE))
        started[-1].stdout.readline()
        return layout, started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.mark.parametrize(
    "hang",
    [
        {"first": "os.kill(os.getpid(), __import__('signal').SIGSTOP)"},
        {"first": "time.sleep(600)"},
        {"first": "while True: pass"},
        {"reachable": False},
    ],
    ids=["stopped", "asleep", "spinning", "without its socket"],
)
def test_a_keeper_that_hangs_is_ended_and_that_of_another_home_is_not(start, hang):
    _, neighbour = start("time.sleep(600)", home="other")
    layout, keeper = start(**hang)
    liveness.end_hung_keeper(layout, print)
    assert keeper.wait(5) == -signal.SIGKILL and neighbour.poll() is None
    assert liveness.check_keeper(layout, print) is Condition.ABSENT


def test_a_keeper_that_is_busy_for_longer_than_a_sleeping_one_may_be_is_waited_for(start):
    layout, keeper = start(f"end = time.time() + {PATIENCE * 1.5}\nwhile time.time() < end: pass")
    liveness.end_hung_keeper(layout, print)
    assert keeper.poll() is None and liveness.check_keeper(layout, print) is Condition.ANSWERS


def test_a_keeper_that_is_stopped_for_a_moment_is_waited_for(start):
    layout, keeper = start()
    keeper.send_signal(signal.SIGSTOP)
    threading.Timer(0.6, keeper.send_signal, [signal.SIGCONT]).start()
    liveness.end_hung_keeper(layout, print)
    assert keeper.poll() is None


@pytest.mark.parametrize("other", [{"program": "theirs/keeper/__main__.py"}, {"more": ["restart"]}])
def test_a_process_that_is_not_shown_to_be_the_keeper_is_never_ended(start, other):
    layout, process = start("time.sleep(600)", **other)
    liveness.end_hung_keeper(layout, print)
    time.sleep(0.1)
    assert process.poll() is None
