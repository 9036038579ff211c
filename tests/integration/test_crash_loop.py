"""A change that starts a crash loop, under the keeper's own supervision."""

import pytest
from support.crashing import check_that_it_is_undone


@pytest.mark.parametrize("delay_ms", [2500, 1], ids=["late", "at boot"])
@pytest.mark.slow
def test_the_keeper_undoes_it_and_the_work_goes_on(live, delay_ms):
    check_that_it_is_undone(live, live.file("fuse").touch, delay_ms)


@pytest.mark.slow
def test_the_notice_of_a_crash_loop_goes_with_a_rollback_by_hand(live):
    bomb = f"import fs from 'node:fs'; export function apply() {{ fs.existsSync('{live.file('fuse')}') && process.exit(3) }}"
    live.site.write("bomb.mjs", bomb)
    live.start(rules="{on_crash_loop: keep}").apply("- dsh_row: {id: bomb, plugin: bomb.mjs}")
    live.file("fuse").touch()
    live.kill(wait=False)
    live.until(lambda: live.status()["crash_loop"], 120)
    live.run("rollback")
    status = live.status()
    assert (status["state"], status["crash_loop"], status["undone"]) == ("online", False, None)
