"""Rounds of a random change and a random fault, with no help from anyone afterwards.

FAULT_ROUNDS and FAULT_SEED choose the run. A round's choices follow from the seed and its number; its timing does not.
"""

import os
import subprocess
import time
from random import Random

import pytest
from support import power
from support.trouble import CHANGES, FAULTS, PHASES, WITHOUT_RESTART
from support.workload import UNREACHABLE, Workload

from dshplay.system import locks

ROUNDS, SEED = int(os.environ.get("FAULT_ROUNDS", 4)), os.environ.get("FAULT_SEED", "1")
PER_HOST = len(FAULTS)
SETTLE = 40


def remaining(*checks, wait=SETTLE):
    """What is still wrong once everything has had time to come right."""
    deadline = time.monotonic() + wait
    while True:
        try:
            found = next(filter(None, (list(check()) for check in checks)), [])
        except UNREACHABLE as error:
            found = [f"the harness does not answer: {error!r}"[:500]]
        if not found or time.monotonic() > deadline:
            return found
        time.sleep(0.3)


def play_round(host, number, change, fault, phase, delay, arms, random):
    live, fired = host.live, len(power.fired(host.live))
    if random.random() < 0.1:  # so that the round has a keeper that the companion started
        host.kill_keeper(random, None)
        live.until(lambda: live.status()["boot_id"])
    work = Workload(live, number)
    if arms:
        live.run("power", "arm", "--action", "sleep")
    command, wanted = host.begin(change, number, remote=fault == "drop_link" or random.random() < 0.2)
    phase = "starting" if phase == "rolling back" and not change.startswith("failing") else phase
    if change in WITHOUT_RESTART and phase not in ("trial", "rolling back"):
        phase = "draining" if (change, phase) == ("listener", "draining") else "to reload"
    said = []
    while (line := command.stderr.readline()) and phase not in line:
        said.append(line)
    time.sleep(delay)
    detail = getattr(host, fault)(random, command)
    output = "".join([*said, line, *command.communicate(timeout=240)])
    story = f"round {number}: {change}, {fault} {detail or ''} {delay:.2f} s after '{phase}', exit {command.returncode}"
    print(story, flush=True)
    # A command whose caller has gone may still be at work.
    live.until(lambda: not (locks.is_held(live.layout.state / "lock") or (live.layout.state / "pending").exists()), 90)
    work.wind_down()
    allowed = [wanted] if command.returncode == 0 else [host.state, wanted]
    found = remaining(work.faults, lambda: host.faults(allowed))
    found += ["a traceback"] * ("Traceback" in output) + ["a power action came early"] * (
        len(power.fired(live)) > fired
    )
    assert not found, "\n".join([story, *found, output, live.log()])
    host.state = host.stored()
    work.end_goal()
    if arms:
        live.until(lambda: len(power.fired(live)) > fired and not live.status()["power"]["acting"])
        time.sleep(1)
    assert len(power.fired(live)) == fired + arms, story
    host.set_clock(0)


@pytest.mark.parametrize("first", range(1, ROUNDS + 1, PER_HOST))
def test_nothing_is_lost(troubled, first):
    troubled.start()
    faults = Random(f"{SEED} {first}").sample(FAULTS, len(FAULTS))
    for number, fault in zip(range(first, ROUNDS + 1), faults, strict=False):
        random = Random(f"{SEED} round {number}")
        change, phase, delay = (
            random.choice([*CHANGES]),
            random.choice(PHASES),
            random.choice([0.03, 0.3, 1.5]) * random.random(),
        )
        play_round(troubled, number, change, fault, phase, delay, random.random() < 0.25, random)


@pytest.mark.slow
def test_the_checker_finds_what_a_plain_restart_loses(live):
    harness = live.start_by_hand()
    work = Workload(live, 1)
    harness.terminate()
    harness.wait()
    with subprocess.Popen(harness.args, env=live.site.env | live.env, stdout=subprocess.PIPE) as harness:
        harness.stdout.readline()
        work.wind_down()
        found = remaining(work.faults, wait=4)
        harness.terminate()
    assert {"r1queued0 is lost", "r1goal is left stopped", "r1child is not finished"} <= {*found}
