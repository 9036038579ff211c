"""`status` as a monitor uses it: the table of a fleet, `--check`, and the metrics."""

import json
import re
import subprocess

import pytest
from click.testing import CliRunner
from support import tool

from dshplay.cli import status as command
from dshplay.cli.asking import Answers
from dshplay.fleet.answer import Answer
from dshplay.protocol.troubles import Trouble, troubles_in

NO_KEY = {"rule": "missing-credential", "cause": "it has no key", "fix": "store one", "degrades": True}
FAILED_RESTART = {"time": 1, "why": "a test", "error": "no room"}


def home(**facts):
    """What a host says of a home that is well, apart from these facts."""
    status = {
        **dict.fromkeys(("last_change", "last_restart", "restart_needed", "undone", "later")),
        "state": "online",
        "pid": 7,
        "manager": "systemd",
        "home": "/home/a/.dsh",
        "version": "0.2.1-rc.2",
        "keeper": {"pid": 6},
        "keeper_answers": True,
        "ready": True,
        "crash_loop": False,
        "power": {"state": "off"},
        "sessions": [],
        "pending": [],
        "held": {},
        "findings": [],
        "bundles": {"notes": "1.0.0"},
        "alerts": {"waiting": 0, "error": None},
        **facts,
    }
    return status | {"troubles": troubles_in(status), "well": not troubles_in(status)}


def session(name, *doing, goal=None):
    return {"session": name, "doing": doing, "goal": goal, "queued": 1}


@pytest.fixture
def status(monkeypatch):
    """Runs the command on hosts that give these answers. None stands for one that cannot be reached."""

    def run(hosts, *words):
        failures = {name: Answer("unreachable", message="no route") for name, each in hosts.items() if not each}
        answers = Answers({name: each for name, each in hosts.items() if each}, failures)
        monkeypatch.setattr(command, "gather", lambda *_: answers)
        return CliRunner().invoke(command.status, words, catch_exceptions=False)

    return run


def samples_that_promtool_accepts(text):
    checked = subprocess.run([tool("promtool"), "check", "metrics"], input=text, capture_output=True, text=True)
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    samples = [line.rpartition(" ")[::2] for line in text.split("\n")[:-1] if not line.startswith("#")]
    assert len(dict(samples)) == len(samples), "a series stands twice"
    return {series: int(value) for series, value in samples}


@pytest.mark.parametrize(
    ("facts", "trouble", "shown"),
    [
        ({"state": "offline", "pid": None}, "offline", "offline"),
        ({"state": "restarting"}, "restarting", "restarting"),
        ({"state": "degraded", "findings": [NO_KEY]}, "degraded", "degraded: it has no key"),
        ({"crash_loop": True}, "crash_loop", "keeps crashing"),
        ({"keeper": None}, "no_keeper", "the keeper is not running"),
        ({"keeper": None, "keeper_answers": False}, "no_keeper", "the keeper does not answer"),
        ({"ready": False}, "no_companion", "without its companion"),
        ({"held": {"s": "it is old"}}, "held_work", "held, since it is old"),
        ({"power": {"state": "failed", "detail": "sleep failed"}}, "power_failed", "power: sleep failed"),
        ({"last_restart": FAILED_RESTART}, "change_failed", "it failed: no room"),
        ({"later": {"what": "a play", "time": 1, "error": "boom"}}, "change_failed", "has failed: boom"),
        ({"undone": {"change": 2, "time": 1, "error": "edited"}}, "change_failed", "could not be undone"),
        ({"restart_needed": "a bundle"}, "restart_needed", "a manual restart"),
    ],
)
def test_one_host_in_trouble_fails_the_check_and_says_why(status, facts, trouble, shown):
    hosts = {"one": home(), "two": home(**facts)}
    checked = status(hosts, "--check")
    assert checked.exit_code == 1 and hosts["two"]["troubles"] == [trouble]
    assert re.search(rf"(?m)^\[?two\b.*{shown}", checked.stdout)
    assert status(hosts).exit_code == 0


@pytest.mark.parametrize(
    "facts",
    [
        pytest.param({"findings": [NO_KEY | {"degrades": False}]}, id="a warning"),
        pytest.param({"undone": {"change": 2, "time": 1}}, id="a crash loop that was ended"),
        pytest.param({"later": {"what": "a play", "time": 1, "error": None, "waits_for": []}}, id="a change for later"),
        pytest.param({"manager": None, "keeper": None}, id="started by hand"),
        pytest.param({"power": {"state": "counting"}}, id="an arm"),
        pytest.param({"alerts": {"waiting": 2, "error": "refused"}}, id="a webhook that is down"),
    ],
)
def test_what_needs_nobody_passes_the_check(status, facts):
    assert status({"one": home(**facts)}, "--check").exit_code == 0


def test_a_host_that_cannot_be_reached_is_a_row_a_metric_and_a_failed_check(status):
    hosts = {"one": home(), "two": None}
    table, metrics = status(hosts), status(hosts, "--format", "prometheus")
    assert (table.exit_code, metrics.exit_code, status(hosts, "--check").exit_code) == (4, 0, 1)
    assert table.stdout.splitlines()[2].split()[:2] == ["two", "unreachable"] and "no route" in metrics.stderr
    assert samples_that_promtool_accepts(metrics.stdout)['dshplay_up{host="two",home=""}'] == 0


def test_a_fleet_is_one_table_after_which_only_the_hosts_that_differ_stand_out(status):
    sessions = [session("a", "the tool call bash"), session("b", goal="g")]
    hosts = {f"h{number}": home(sessions=sessions, pending=["c"]) for number in range(5)}
    lines = status(hosts | {"old": home(bundles={"notes": "0.9.0"}, version="0.1.5-rc.1")}).stdout.splitlines()
    head, first, *_, last = (re.split(r"  +", line) for line in lines[:7])
    row = dict(zip(head, first, strict=True))
    assert [row[name] for name in ("VERSION", "BUSY", "GOALS", "PENDING")] == ["0.2.1-rc.2", "1", "1", "1 resuming"]
    assert last[:3] == ["old", "online", "0.1.5-rc.1"]
    assert lines[7:] == ["bundles on h0, h1, h2 and 2 more: notes 1.0.0", "bundles on old: notes 0.9.0"]


def test_promtool_accepts_the_metrics_whatever_the_names_hold(status):
    odd = home(home='C:\\Users\\"李"\n} 1', bundles={'@a/"b"': None}, held={"s": "old"}, last_restart=FAILED_RESTART)
    hosts = {"one": home(sessions=[session("a", "a model stream")], last_change={"time": 1.8e9}), 'tw"o': odd}
    samples = samples_that_promtool_accepts(status(hosts, "--format", "Prometheus").stdout)
    one = 'host="one",home="/home/a/.dsh"'
    assert [samples[f"dshplay_{name}{{{one}}}"] for name in ("well", "busy_agents", "held_sessions")] == [1, 1, 0]
    assert samples[f"dshplay_last_change_timestamp_seconds{{{one}}}"] == 1_800_000_000
    troubles = [value for series, value in samples.items() if series.startswith("dshplay_trouble")]
    assert (len(troubles), sum(troubles)) == (2 * len(Trouble), 2)


def test_json_is_a_format_too(status):
    assert json.loads(status({"one": home()}, "--format", "json").stdout)["hosts"]["one"]["well"] is True
    assert status({"one": home()}, "--json", "--format", "prometheus").exit_code == 2


def test_a_home_in_which_nothing_runs_is_not_well(site):
    site.home.mkdir()
    samples = samples_that_promtool_accepts(site.run("status", "--check", "--format", "prometheus", rc=1).stdout)
    assert samples[f'dshplay_trouble{{host="localhost",home="{site.home}",trouble="offline"}}'] == 1
