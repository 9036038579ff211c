"""Rounds of a random change and one or two random faults, with no help afterwards but for DESERTING.

FAULT_ROUNDS and FAULT_SEED choose the run. A round's choices follow from the seed and its number; its timing does not.
Without FAULT_ROUNDS, four fixed rounds are played.
"""

import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from random import Random
from typing import NamedTuple

import pytest
from support import power
from support.side_work import SIDE_WORK, EndlessJob, ServerCalls
from support.trouble import Host, HostUnderSystemd, HostWithTwoHomes
from support.troubled_home import CHANGES, PLANTED, POSTPONING_RULES
from support.workload import UNREACHABLE, Workload, pause_goal

ROUNDS, SEED = int(os.environ.get("FAULT_ROUNDS", 0)), os.environ.get("FAULT_SEED", "1")
PER_HOST = len(Host.FAULTS)
HOSTS = (Host, HostUnderSystemd, Host, HostWithTwoHomes, Host, Host, Host, Host)  # in turn
SETTLE = 120
# After any other fault, no tool call, job or command may have been cut off.
CUTTING = {"kill_harness", "kill_keeper", "pause", "systemctl_restart", "reboot"}
# What cannot be written before a crash is lost, whatever dshplay does. The others would cut each other's ssh.
NEVER_TOGETHER = (
    {"fill_disk", "kill_harness"},
    *map(set, combinations(("drop_link", "systemctl_restart", "reboot"), 2)),
)
# With no service manager, only the harness or a run brings the keeper back, and a run may have stopped the harness.
# So these can leave none of the three.
DESERTING = ({"kill_keeper", "kill_harness"}, {"kill_keeper", "kill_caller"})


class Round(NamedTuple):
    number: int
    change: str
    faults: tuple[str, ...]
    phase: str
    delay: float
    remote: bool = False
    arms: bool = False  # a power action, for when the work has ended
    revives_keeper: bool = False  # so that the round has a keeper that the companion started
    side_work: tuple[type, ...] = ()
    strikes_later: bool = False  # while the keeper applies a postponed change, and not while it is asked for


FIXED_ROUNDS = (
    Round(1, "failing", ("drop_link",), "rolling back", 0.01, remote=True),
    Round(2, "listener", ("kill_keeper",), "trial", 0.03),
    Round(3, "listener", ("jump_clock",), "draining", 0.02),
    Round(4, "reload", ("kill_caller",), "to reload", 0.02),
)


def random_round(number, fault, all_faults):
    random = Random(f"{SEED} round {number}")
    (name,) = random.choices([*CHANGES], [each.weight for each in CHANGES.values()])
    others = [each for each in all_faults if each != fault and {each, fault} not in NEVER_TOGETHER]
    faults = (fault, random.choice(others)) if random.random() < 0.3 else (fault,)
    side_work = random.sample(SIDE_WORK, random.randint(1, 2)) + [ServerCalls] * ("server" in CHANGES[name].renews)
    return Round(
        number,
        name,
        faults,
        phase=random.choice(CHANGES[name].phases),
        delay=random.choice([0.03, 0.3, 1.5]) * random.random(),
        remote=random.random() < 0.2 or "drop_link" in faults,
        arms=random.random() < 0.25,
        revives_keeper=random.random() < 0.1,
        side_work=tuple(each for each in SIDE_WORK if each in side_work),
        strikes_later=CHANGES[name].is_postponed and random.random() < 0.75 and faults != ("drop_link",),
    )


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


def prepare(host, plan):
    """Make what the round's change starts from. Returns the state that the change is to leave."""
    change, before = CHANGES[plan.change], host.state
    renewed = before | dict.fromkeys(change.renews, plan.number)
    if change.is_postponed:
        host.apply(before, POSTPONING_RULES)
    if change.command == "rollback":
        host.apply(renewed, *[POSTPONING_RULES] * change.is_postponed)
    if change.command == "rescue":
        host.list_culprit(True)
    if plan.revives_keeper:
        host.kill_keeper(None, None)
        host.live.until(lambda: host.live.status()["boot_id"])
    return before if change.command == "rollback" else renewed


def strike(host, plan, command):
    """Let the faults happen together, and return their details."""

    def one(fault):
        return f"{fault} {getattr(host, fault)(Random(f'{SEED} {plan.number} {fault}'), command) or ''}".strip()

    time.sleep(plan.delay)
    with ThreadPoolExecutor() as threads:
        return " and ".join(threads.map(one, plan.faults))


def strike_during_the_command(host, plan, command):
    said = []
    while (line := command.stderr.readline()) and plan.phase not in line:
        said.append(line)
    details = strike(host, plan, command)
    return details, "".join([*said, line, *command.communicate(timeout=240)])


def strike_during_the_postponed_change(host, plan, command, job):
    output, logged = "".join(command.communicate(timeout=240)), len(host.keeper_log())
    assert "not applied yet" in output, output
    job.end()
    host.live.until(lambda: plan.phase in host.keeper_log()[logged:].partition("waited for has ended")[2])
    return f"later {strike(host, plan, command)}", output


def await_the_end_of_the_change(host, plan):
    """A command whose caller has gone may still be at work, and so may the keeper. Returns why that has failed."""

    def is_over():
        if {*plan.faults} in DESERTING and host.stand_in_for_a_manager():
            print("nothing was left running, so the keeper was started", flush=True)
        status = host.live.status()
        is_kept = status.get("later") and not status["later"]["error"]
        return status["boot_id"] and not (is_kept or host.is_changing()) and status

    return (host.live.until(is_over, 120).get("later") or {}).get("error")


def play_round(host, plan):
    live, change = host.live, CHANGES[plan.change]
    host.begin_round(plan.number)
    wanted, fired = prepare(host, plan), len(power.fired(live))
    work = Workload(live, plan.number, host.home.parent)
    side_work = [kind(work) for kind in (*plan.side_work, *[EndlessJob] * change.is_postponed)]
    if plan.arms:
        live.run("power", "arm", "--action", "sleep")

    command = host.begin(change, wanted, plan.remote)
    if plan.strikes_later:
        details, output = strike_during_the_postponed_change(host, plan, command, side_work[-1])
    else:
        details, output = strike_during_the_command(host, plan, command)
    story = f"round {plan.number}: {plan.change}, {details} {plan.delay:.2f} s after '{plan.phase}'"
    story += f", exit {command.returncode}, with {[type(each).__name__ for each in side_work]}"
    print(story, flush=True)
    if change.is_postponed:
        side_work[-1].end()
        work.wind_down()  # its short drain_timeout would postpone the change again and again
    has_failed = await_the_end_of_the_change(host, plan) or command.returncode
    work.wind_down()

    allowed = [host.state] if change.fatal else [host.state, wanted] if has_failed else [wanted]
    may_cut = bool(CUTTING & {*plan.faults}) or (change.is_postponed and has_failed)
    side_checks = (lambda each=each: each.faults(may_cut) for each in side_work)
    found = remaining(work.faults, lambda: host.faults(allowed), *side_checks)
    symptoms = {
        "a traceback": "Traceback" in output,
        "a secret shows": PLANTED in output,
        "a power action came early": len(power.fired(live)) > fired,
        "a change that fails has succeeded": change.fatal and not has_failed,
        "the rescue has left the culprit": host.has_culprit and not has_failed,
    }
    found += [symptom for symptom, shows in symptoms.items() if shows]
    assert not found, "\n".join([story, *found, output, live.log()])

    host.state = host.stored()
    pause_goal(live, work.goal)
    host.end_round(has_fired=lambda: len(power.fired(live)) > fired)
    fires = plan.arms and "reboot" not in plan.faults  # an arm does not outlast the machine's boot
    if fires:
        live.until(lambda: len(power.fired(live)) > fired and not live.status()["power"]["acting"])
        time.sleep(1)
    assert len(power.fired(live)) == fired + fires, story
    if host.has_culprit:
        host.list_culprit(False)
    if change.is_postponed:
        host.apply(host.state)


@pytest.mark.parametrize("first", range(1, max(ROUNDS, 1) + 1, PER_HOST))
@pytest.mark.slow
def test_nothing_is_lost(request, first):
    kind = HOSTS[first // PER_HOST % len(HOSTS)]
    host = kind(request.getfixturevalue("host" if kind is HostUnderSystemd else "live"))
    request.addfinalizer(host.close)
    faults = Random(f"{SEED} {first}").sample(kind.FAULTS, PER_HOST)
    numbers = range(first, ROUNDS + 1)
    rounds = [random_round(number, fault, faults) for number, fault in zip(numbers, faults, strict=False)]
    host.start()
    for plan in rounds or FIXED_ROUNDS:
        play_round(host, plan)
    host.check_at_the_end()


@pytest.mark.slow
def test_the_checker_finds_what_a_plain_restart_loses(live):
    harness = live.start_by_hand()
    work = Workload(live, 1, live.site.user)
    harness.terminate()
    harness.wait()
    with subprocess.Popen(harness.args, env=live.site.env | live.env, stdout=subprocess.PIPE) as harness:
        harness.stdout.readline()
        work.wind_down()
        found = remaining(work.faults, wait=4)
        harness.terminate()
    assert {"r1queued0 is lost", "r1goal is left stopped", "r1child is not finished"} <= {*found}
