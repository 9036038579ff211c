"""A home that release 0.2.1 wrote opens whole, where it was or elsewhere.

The fixture holds that release's own files, with the user's directory and the boot's id replaced. Its plays were:
1. set LEVEL=1
2. set LEVEL=2, remove `notes` from the home, and rewrite `outside.txt` beside it
3. rewrite AGENTS.md, killed before its end
The policy, the arm and the held work are from a service that was killed in the middle of a turn.
"""

import json
import os
import shutil
import sys

import pytest
from support import ROOT, snapshot

from dshplay.system.native import process_table

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the home was written on Linux")


def unpack(site):
    stand_ins = {
        "/home/ada/project": str(site.project),
        "/home/ada": str(site.user),
        "BOOT-ID": process_table.boot_id(),
        "[\n     0,\n     0\n    ]": json.dumps([os.geteuid(), os.getegid()]),
    }
    for name, (mode, text) in json.loads((ROOT / "tests/fixtures/home-0.2.1.json").read_text()).items():
        for placeholder, value in stand_ins.items():
            text = text.replace(placeholder, value)
        site.write(site.user / name, text.encode()).chmod(int(mode, 8))
    return site.home


def roll_everything_back(site, home):
    assert [each["id"] for each in site.run("history", "--home", home, "--json").host["history"]] == [1, 2]
    assert "undid 2" in site.run("rollback", "--home", home).stdout
    texts = [(home / name).read_text() for name in ("AGENTS.md", ".env", "notes/plans.md")]
    assert texts == ["first\n", "LEVEL=1\n", "plans\n"]
    assert "undid 1" in site.run("rollback", "--home", home).stdout and not (home / ".env").exists()


def test_its_unfinished_change_is_undone_and_its_history_rolls_back(site):
    roll_everything_back(site, unpack(site))
    assert (site.user / "outside.txt").read_text() == "outside\n"


def test_it_rolls_back_after_a_move(site):
    roll_everything_back(site, unpack(site).rename(site.user / "moved"))
    assert (site.user / "outside.txt").read_text() == "outside\n" and not site.home.exists()


def test_a_copy_rolls_back_and_leaves_the_original_alone(site):
    copy = shutil.copytree(unpack(site), site.root / "copy")
    before = snapshot(site.user)
    roll_everything_back(site, copy)
    assert snapshot(site.user) == before and (site.home / ".dshplay/history/2/aside-2/plans.md").exists()


def test_its_arm_stands_and_its_held_work_is_delivered(live):
    unpack(live.site)
    live.model.script("waiting"), live.model.script("queued")
    live.start()
    live.until(lambda: live.status()["held"].keys() == {"waiting"})
    power = live.status()["power"]
    assert (power["action"], power["grace"]) == ("sleep", 1800)
    live.api.create(live.cwd, "waiting")
    live.run("resume")
    live.until(lambda: live.model.finished("queued"))
    assert live.model.prompts("waiting") == ["waiting", "queued"]
    assert [each["id"] for each in live.run("history", "--json").host["history"]] == [1, 2, 3]
