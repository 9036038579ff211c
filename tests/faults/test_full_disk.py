"""A full disk pauses work, and what it leaves behind stops nothing."""

import signal
import subprocess
import time

import pytest
from support import kill
from support.live import Mix


def test_a_full_disk_pauses_the_work_and_a_drain_waits_for_room(troubled, version):
    live, filler = troubled.live, troubled.site.home / "filler"
    live.site.version = version
    mix = Mix(live.start())
    restart = live.site.start("restart")
    live.when_draining(lambda: subprocess.run(["dd", "if=/dev/zero", "bs=64k", f"of={filler}"], capture_output=True))
    before = live.status()
    live.go()
    live.until(lambda: any("room on the disk" in each for each in live.status()["waiting_for"]))
    time.sleep(1)
    assert live.status()["pid"] == before["pid"]
    filler.unlink()
    assert restart.wait(60) == 0, restart.communicate()
    mix.check(clean=True)


@pytest.mark.slow
def test_a_run_that_has_no_room_to_undo_leaves_a_keeper_to_do_it(troubled):
    live, filler = troubled.live, troubled.site.home / "filler"
    live.start().goal("goal")
    before = live.status()
    run = live.site.start("apply", live.site.playbook(live.tasks("- dsh_env: {name: TEAM, value: blue}")))
    assert any("stopping" in line for line in run.stdout)
    run.send_signal(signal.SIGSTOP)
    kill(before["pid"])
    kill(before["keeper"]["pid"])
    subprocess.run(["dd", "if=/dev/zero", "bs=64k", f"of={filler}"], capture_output=True)
    run.send_signal(signal.SIGCONT)
    output = "".join(run.communicate(timeout=120))
    assert run.returncode == 1 and "Traceback" not in output, output
    filler.unlink()
    live.goes_on("goal")
    assert not (live.site.home / ".env").exists()


@pytest.mark.slow
def test_a_lock_that_names_no_holder_stops_no_boot_and_no_play(live):
    live.start().goal("goal")
    (live.site.home / ".credentials.yaml.lock").touch()
    live.kill()
    live.goes_on("goal")
    live.apply("- dsh_service: {state: absent}")
    (live.site.profile / "package.json.lock").touch()
    assert live.apply("- dsh_row: {id: session-title, config: {maxTitleBytes: 70}}")["changed"] == 1
