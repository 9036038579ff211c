"""A full disk pauses work, and what it leaves behind stops nothing."""

import subprocess
import time

import pytest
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
def test_a_lock_that_names_no_holder_stops_no_boot_and_no_play(live):
    live.start().goal("goal")
    (live.site.home / ".credentials.yaml.lock").touch()
    live.kill()
    live.goes_on("goal")
    live.apply("- dsh_service: {state: absent}")
    (live.site.profile / "package.json.lock").touch()
    assert live.apply("- dsh_row: {id: session-title, config: {maxTitleBytes: 70}}")["changed"] == 1
