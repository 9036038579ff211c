"""A failed play and `dshplay rollback`, as a user meets them. None of this boots a harness."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from support import snapshot
from support.places import other_file_system, run_unprivileged
from support.random_plays import survey
from support.site import DSHPLAY

from dshplay.change.undo import history
from dshplay.harness.layout import Layout
from dshplay.system import trees
from dshplay.system.locks import Lock

ANY_KEY = "vars: {dsh_accept: unknown-config-key}"
FAIL = "- command: 'false'\n"
LEVEL = "- dsh_env: {name: LEVEL, value: %s}\n"
REMOVE = "- file: {path: ~/app, state: absent}\n"


@pytest.fixture
def app(site):
    """A tree with all that a plain copy would lose, beside a home."""
    site.home.mkdir()
    return plant(site, site.user / "app")


def plant(site, tree):
    data = site.write(tree / "sub/data", "precious")
    os.link(data, tree / "twin")
    os.truncate(site.write(tree / "sparse", "x"), 8 << 20)
    os.mkfifo(tree / "pipe")
    if not os.geteuid():
        os.chown(data, 1, 2), os.chown(data.parent, 3, 4)
    return tree


def test_a_removed_tree_takes_the_place_of_an_empty_directory(site, app):
    before = survey(app)
    assert site.apply(REMOVE + f"- command: mkdir {app}\n" + FAIL, rc=1).host["outcome"] == "rolled back"
    assert survey(app) == before


def test_a_tree_that_cannot_be_put_back_is_kept_and_named(site, app):
    before = [*survey(app).values()]
    recap = site.run("apply", site.playbook(REMOVE + f"- command: mkdir -p {app}/new\n" + FAIL), rc=1).stdout
    outcome, named = recap.partition("PLAY RECAP")[2].splitlines()[1:]
    place = Path(named.rpartition("is kept at ")[2])
    assert outcome.endswith(" partly rolled back") and str(app) in named and os.listdir(app) == ["new"]
    assert sorted(survey(place).values(), key=repr) == sorted(before, key=repr)
    assert str(place) in site.run("history").stdout
    shutil.rmtree(place)
    assert "kept" not in site.run("history").stdout


def test_the_original_of_a_file_that_someone_has_edited_since_is_kept(site):
    notes = site.write("notes", "original")
    run = site.apply("- copy: {content: ours, dest: notes}\n- command: sh -c 'echo more >> notes; false'", rc=1)
    (leftover,) = run.host["leftovers"]
    assert (notes.read_text(), Path(leftover["kept"]).read_text()) == ("oursmore\n", "original")
    assert not run.host["rolled_back"]


def test_a_restored_tree_is_as_it_was(site, app):
    before = survey(app)
    site.apply(REMOVE)
    site.timeout = 30
    site.run("rollback")
    assert survey(app) == before and (app / "twin").stat().st_nlink == 2


def test_a_removal_on_another_file_system_is_rolled_back(site):
    site.home.mkdir()
    with other_file_system(than=site.root) as elsewhere:
        before = survey(plant(site, elsewhere / "app"))
        site.apply(f"- file: {{path: {elsewhere}/app, state: absent}}")
        assert os.listdir(elsewhere) == []
        site.run("rollback")
        assert survey(elsewhere / "app") == before


def test_a_rollback_takes_away_no_file_that_someone_has_added(site, app):
    site.apply(REMOVE + "- file: {path: ~/app, state: directory}")
    theirs = site.write(app / "theirs", "theirs")
    assert str(app) in site.run("rollback", rc=1).stderr and theirs.exists()
    theirs.unlink()
    site.run("rollback")
    site.write(theirs, "theirs")
    assert str(app) in site.run("rollback", 1, rc=1).stderr and theirs.exists()


@pytest.mark.parametrize("ending", ["failure", "rollback"])
@pytest.mark.slow
def test_packages_are_restored_and_what_was_added_to_them_is_kept(site, ending):
    bundle, added = "- dsh_bundle: {name: demo, source: demo}\n", site.profile / "node_modules/demo/cache"
    site.bundle("demo"), site.apply(bundle), site.bundle("demo", "2.0.0")
    site.apply(bundle + f"- command: touch {added}\n" + FAIL * (ending == "failure"), rc=None)
    if ending == "rollback":
        assert "is kept at" in site.run("rollback").stdout
    (leftover,) = site.run("history", "--json").host["kept"]
    assert "1.0.0" in added.with_name("package.json").read_text() and Path(leftover["kept"], "demo/cache").exists()


def test_a_copy_of_a_home_rolls_back_itself_and_nothing_else(site):
    site.apply(LEVEL % 1), site.apply(LEVEL % 2 + "- copy: {content: shared, dest: ~/outside}")
    copy = site.root / "copy"
    subprocess.run(["cp", "-a", site.home, copy], check=True)
    before = snapshot(site.user)
    assert "outside this home" in site.run("rollback", "--home", copy).stdout
    assert (copy / ".env").read_text() == "LEVEL=1\n" and snapshot(site.user) == before


def test_a_moved_home_rolls_back(site):
    site.apply(LEVEL % 1), site.apply(LEVEL % 2 + "- copy: {content: ours, dest: ~/outside}")
    moved = site.home.rename(site.root / "moved")
    site.run("rollback", "--home", moved)
    assert (moved / ".env").read_text() == "LEVEL=1\n" and os.listdir(site.user) == []


def test_each_rollback_goes_one_step_further_and_history_says_so(site, app):
    site.apply(LEVEL % 1), site.apply(LEVEL % 2), site.apply(LEVEL % 3 + REMOVE)
    for level in (2, 1):
        site.run("rollback")
        assert (site.home / ".env").read_text() == f"LEVEL={level}\n"
    did = [line.rpartition("  ")[2] for line in site.run("history").stdout.splitlines()[1:]]
    undone = ["changed .env (undone by 5)", "changed .env; removed app (undone by 4)"]
    assert did == ["created .env", *undone, "undid 3", "undid 2"]
    site.run("rollback", 3)
    assert (site.home / ".env").read_text() == "LEVEL=3\n" and not app.exists()


def test_a_rollback_with_nothing_left_to_write_is_a_step_too(site):
    site.apply(LEVEL % 1), site.apply(LEVEL % 2)
    site.write(site.home / ".env", "LEVEL=1\n")
    assert [site.run("rollback").stdout for _ in range(2)] == ["undid 2\n", "undid 1\n"]


def test_read_only_directories_are_dropped_from_the_history_like_any_other(site):
    site.home.mkdir()
    site.write(site.user / "app/sub/file", "x").parent.chmod(0o555)
    (site.user / "app").chmod(0o555)
    plays = [REMOVE, *(f"- copy: {{content: '{number}', dest: out}}" for number in range(11))]
    site.write("play.yml", "".join(f"- hosts: localhost\n  tasks:\n  {each.strip()}\n" for each in plays))
    assert "warning" not in run_unprivileged([DSHPLAY, "apply", "play.yml"], cwd=site.project, env=site.env)
    assert os.listdir(site.home / ".dshplay") == ["history"] and not (site.home / ".dshplay/history/1").exists()


def test_a_damaged_entry_fails_no_change_and_blocks_only_its_own_rollback(site):
    site.apply(LEVEL % 1)
    for path in (site.home / ".dshplay/history/1").glob("journal.json*"):
        path.write_text("{")
    site.apply(LEVEL % 2), site.run("rollback")
    assert "damaged" in site.run("history").stdout and "entry 1" in site.run("rollback", rc=1).stderr


def test_a_large_file_is_kept_once(site):
    site.home.mkdir()
    large = site.write("large", b"a" * (20 << 20))
    site.write("files/new", b"b" * (20 << 20))
    site.apply("- copy: {src: new, dest: large}")
    assert trees.size(site.home) < 21 << 20
    site.run("rollback")
    assert large.read_bytes() == b"a" * (20 << 20)


def test_the_history_is_bounded_in_size_but_keeps_its_newest_entry(site):
    site.apply(LEVEL % 1)
    os.truncate(site.write("huge", ""), history.MAX_BYTES + 1)
    site.apply("- file: {path: huge, state: absent}")
    assert [*history.entries(Layout(site.home))] == [2]
    site.apply(LEVEL % 2)
    assert [*history.entries(Layout(site.home))] == [3]


def test_a_rollback_refuses_to_undo_someone_else_s_edit(site):
    site.apply("- dsh_row: {id: timer, config: {a: 1}}", play=ANY_KEY)
    site.apply("- dsh_row: {id: timer, config: {a: 2}}", play=ANY_KEY)
    site.with_patch("- {id: timer, config: {a: 3}}\n")
    assert str(site.patch) in site.run("rollback", rc=1).stderr
    assert "a: 3" in site.patch.read_text()


def test_a_rollback_never_takes_along_a_change_that_lands_meanwhile(site):
    site.apply("- dsh_env: {name: LEVEL, value: 1}")
    site.apply("- dsh_env: {name: LEVEL, value: 2}")
    lock = Lock(site.home / ".dshplay/lock")
    lock.acquire(1, print)
    rollback = site.start("rollback")
    assert "waiting for another" in rollback.stderr.readline()
    rollback.send_signal(signal.SIGSTOP)
    lock.release()
    site.apply("- dsh_env: {name: LEVEL, value: 3}")
    rollback.send_signal(signal.SIGCONT)
    assert "meanwhile" in rollback.communicate()[1] and "3" in (site.home / ".env").read_text()


@pytest.mark.slow
def test_history_is_private_and_bounded(site):
    for number in range(12):
        site.apply(f"- dsh_env: {{name: A, value: {number}}}")
    kept = site.home / ".dshplay/history"
    assert sorted(map(int, os.listdir(kept))) == list(range(3, 13))
    assert not any(path.stat().st_mode & 0o077 for path in kept.parent.rglob("*"))
    assert "2 to 11, but not 1" in site.run("rollback", 1, rc=1).stderr
