"""A change that starts a crash loop, under systemd."""

import pytest
from support.crashing import check_that_it_is_undone


@pytest.mark.slow
@pytest.mark.parametrize("delay_ms", [2500, 1], ids=["late", "at boot"])
def test_the_keeper_undoes_it_and_the_work_goes_on(host, delay_ms):
    check_that_it_is_undone(host, lambda: host.guest.ops.check_output("touch fuse"), delay_ms)
