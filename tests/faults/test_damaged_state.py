"""Work and changes survive the loss of dshplay's own files."""

import json
import os
import shutil
import signal

import pytest
from support import eventually, kill
from support.live import Mix

from dshplay.protocol.service_spec import ServiceSpec
from dshplay.system import disk


def truncate(*patterns, under):
    paths = [path for pattern in patterns for path in under.glob(pattern)]
    assert len(paths) >= len(patterns)
    for path in paths:
        os.truncate(path, path.stat().st_size // 2)


@pytest.mark.slow
def test_work_comes_back_with_every_state_file_cut_short(live):
    mix, before = Mix(live.start(rules="{retries: 6}")), live.status()
    os.kill(before["keeper"]["pid"], signal.SIGSTOP)
    kill(before["pid"])
    truncate("*.json", "work/live/*.json", under=live.layout.state)
    os.kill(before["keeper"]["pid"], signal.SIGCONT)
    live.reborn(before)
    mix.check(clean=False)
    assert live.apply(live.tasks(rules="{retries: 6}"))["changed"] == 0


def test_the_keeper_is_revived_although_the_service_s_file_is_cut_short(live):
    before = live.start().status()
    truncate("service.json", under=live.layout.state)
    kill(before["keeper"]["pid"])
    live.until(lambda: (now := live.status())["boot_id"] and now["keeper"]["pid"] != before["keeper"]["pid"], 20)


def test_a_state_file_that_is_damaged_in_the_middle_is_read_from_its_spare(tmp_path):
    path = tmp_path / "service.json"
    disk.write_state(path, {"port": 3080}, spared=True)
    path.write_bytes(path.read_bytes().replace(b"3080", bytes(4)))
    assert disk.read_state(path) == {"port": 3080}


def test_a_change_is_undone_with_its_journal_cut_short(site):
    original = site.with_patch("- id: llm # mine\n  config: {a: 1}\n").read_bytes()
    run = site.start(
        "apply",
        site.playbook(
            "- dsh_row: {id: llm, config: {a: 2}}\n- command: sh -c 'touch began; sleep 60'",
            play="vars: {dsh_accept: unknown-config-key}",
        ),
    )
    eventually((site.project / "began").exists)
    run.kill()
    run.wait()
    truncate("journal.json", "?" * 64, under=site.home / ".dshplay/pending")
    site.apply("- debug:")
    assert site.patch.read_bytes() == original


@pytest.mark.slow
def test_work_survives_the_deletion_of_dshplay_s_state(live):
    live.start().goal("goal")
    shutil.rmtree(live.layout.state, ignore_errors=True)
    live.goes_on("goal")
    live.site.timeout = 60
    live.apply(live.tasks())
    live.run("restart")
    live.goes_on("goal")
    assert not live.model.cut


def test_the_log_says_why_a_job_has_died(live):
    live.start()
    own = live.site.root / "code/own"
    code = live.status()["keeper"]["code"]
    shutil.copytree(code.removesuffix("/dshplay/keeper/__main__.py"), own)
    spec = live.layout.service
    with_own_code = json.dumps(disk.read_state(spec)).replace(code, f"{own}/dshplay/keeper/__main__.py")
    disk.write_state(spec, json.loads(with_own_code), spared=True)
    os.kill(live.status()["keeper"]["pid"], signal.SIGKILL)
    live.until(lambda: str(own) in (live.status()["keeper"] or {}).get("code", ""))
    shutil.rmtree(own)
    assert "apply the playbook again" in live.run("restart", rc=1).stderr
    assert "No such file or directory" in live.run("logs").stdout


def test_work_comes_back_with_one_letter_changed_in_each_state_file(live):
    tasks = live.tasks(rules="{retries: 6}")
    live.start(rules="{retries: 6}").goal("goal")
    letters = {
        "service.json": (b'"--port"', b'"--pork"'),
        "policy.json": (b'"retries"', b'"retried"'),
        "runtime.json": (b'"executable"', b'"executablo"'),
        "process.json": (b'"pid"', b'"pit"'),
    }
    whole = {name: (live.layout.state / name).read_bytes() for name in letters}
    for name, (right, wrong) in letters.items():
        assert right in whole[name]
        (live.layout.state / name).write_bytes(whole[name].replace(right, wrong))
    assert live.apply(tasks)["changed"] == 0
    assert {name: (live.layout.state / name).read_bytes() for name in letters} == whole
    live.layout.service.write_bytes(whole["service.json"].replace(b'"argv"', b'"argw"'))
    live.kill()
    live.goes_on("goal")


@pytest.mark.parametrize("fault", [(b'"argv"', b'"argw"'), (b'"process"', b'"procesz"'), (b"false", b"[]")])
def test_a_service_that_is_damaged_alike_in_both_copies_is_refused_by_name(site, fault):
    service = site.write(site.home / ".dshplay/service.json", disk.encode_state(ServiceSpec().stored()).replace(*fault))
    shutil.copy(service, disk.spare(service))
    assert f"{service} is damaged" in site.run("status", rc=1).stderr
