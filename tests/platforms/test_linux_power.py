"""Linux desktops and polkit releases differ. Stand-ins take their place, and nothing real is asked."""

import configparser
import json
import re
import sys

import pytest
from support import ROOT

from dshplay.errors import Problem
from dshplay.system import programs

if sys.platform != "linux":
    pytest.skip("for Linux", allow_module_level=True)

from dshplay.keeper.power.backends import linux

OURS = ["sleep", "dshplay", "Agents are at work", "block"]


@pytest.mark.parametrize(
    ("installed", "has_login_screen", "expected"),
    [
        ([], False, ["systemd-inhibit idle"]),
        ([], True, ["systemd-inhibit idle", "systemd-inhibit sleep"]),
        (["gnome-session-inhibit"], False, ["systemd-inhibit idle", "gnome-session-inhibit suspend"]),
        (["mate-session-inhibit"], False, ["systemd-inhibit idle", "mate-session-inhibit suspend"]),
    ],
)
def test_a_desktop_is_asked_in_its_own_way_to_stay_awake(monkeypatch, tmp_path, installed, has_login_screen, expected):
    monkeypatch.setattr(programs, "which", lambda name: name in installed)
    monkeypatch.setattr(linux, "_DISPLAY_MANAGER", tmp_path if has_login_screen else tmp_path / "none")
    locks = [re.fullmatch(r"(\S+).* --(?:what=|inhibit )(\w+) .*cat", " ".join(argv)) for argv in linux.sleep_locks()]
    assert [" ".join(lock.groups()) for lock in locks] == expected


def logind(monkeypatch, can, *listings):
    """Each listing of the locks is given once, and the last from then on. Returns the methods that were called."""
    called, listings = [], list(listings)

    def run(argv, **_):
        called.append(argv[argv.index("org.freedesktop.login1.Manager") + 1])
        answer = can if called[-1] != "ListInhibitors" else listings.pop(0) if listings[1:] else listings[0]
        return programs.Finished(0, json.dumps({"data": [answer]}), "")

    monkeypatch.setattr(programs, "run", run)
    return called


def test_our_own_lock_stops_neither_an_arm_nor_its_sleep(monkeypatch):
    called = logind(monkeypatch, "challenge", [OURS], [OURS], [])
    linux.check_permission("sleep")
    linux.act("sleep")
    assert called[-3:] == ["ListInhibitors", "ListInhibitors", "Suspend"]


def test_another_program_s_lock_stops_both(monkeypatch):
    monkeypatch.setattr(linux, "_LOCK_RELEASE_WAIT", 0.1)
    called = logind(monkeypatch, "challenge", [["sleep:idle", "Backup", "Copying", "block"], OURS])
    for step in (linux.check_permission, linux.act):
        with pytest.raises(Problem, match="Backup blocks sleep: Copying"):
            step("sleep")
    assert "Suspend" not in called


def permit(site, user, rc=0):
    """The shipped playbook, without root and aimed at a directory of the test's."""
    playbook = (ROOT / "playbooks/power-permission.yml").read_text().replace("become: true", "become: false")
    for template in ROOT.glob("templates/polkit.*"):
        site.write(f"templates/{template.name}", template.read_bytes())
    variables = json.dumps({"power_user": user, "polkit_dir": str(site.root / "polkit")})
    return site.run("apply", site.write("playbooks/permit.yml", playbook), "-i", "localhost,", "-e", variables, rc=rc)


def test_an_old_polkit_is_given_the_same_permission_as_a_new_one(site):
    permit(site, "ops")
    pkla = configparser.ConfigParser()
    pkla.read(site.root / "polkit/localauthority/50-local.d/50-dshplay-ops.pkla")
    entry = pkla["dshplay power"]
    assert (entry["Identity"], entry["ResultAny"]) == ("unix-user:ops", "yes")
    allowed = re.search(r"= /(.*)/;", (site.root / "polkit/rules.d/50-dshplay-ops.rules").read_text())[1]
    actions = entry["Action"].split(";")
    assert len(set(actions)) == 7 and all(re.match(allowed, action) for action in actions)


@pytest.mark.parametrize("user", ["*", "ops;unix-group:users", "ops\nAction=*", "ops\n"])
def test_a_user_s_name_cannot_widen_the_permission(site, user):
    assert "the name of one user" in permit(site, user, rc=1).output
    assert not (site.root / "polkit").exists()
