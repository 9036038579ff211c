import os
import signal
import sys
from pathlib import Path

import pytest
from support import CURRENT, OLDER
from support.live import Live
from support.site import Site

from dshplay.store import runtime

_WORK = Path(__file__).parents[1] / ".work"
os.environ.setdefault("DSHPLAY_STORE", str(_WORK / "data" / "dshplay"))
os.environ.setdefault("PKG_NATIVE_CACHE_PATH", str(_WORK / "cache"))
os.environ["PATH"] = f"{Path(__file__).parent / 'support' / 'no-power'}{os.pathsep}{os.environ['PATH']}"
os.environ.update(DSH_TELEMETRY_DISABLED="1", DSH_TELEMETRY_MODE="DISABLED")
# A background job ignores Ctrl-C, and so would each command that a test sends it to.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        quick = item.get_closest_marker("slow_but")
        if quick and quick.args[0] not in item.callspec.id:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def harnesses():
    runtime.pnpm(print)
    return {version: runtime.harness(version, print) for version in (CURRENT, OLDER)[: 1 + (sys.platform == "linux")]}


@pytest.fixture
def site(tmp_path, harnesses):
    made = Site(tmp_path, harnesses)
    yield made
    made.close()


@pytest.fixture(params=[CURRENT, pytest.param(OLDER, marks=pytest.mark.slow)])
def version(request):
    return request.param


@pytest.fixture
def live(site):
    made = Live(site)
    yield made
    made.close()


@pytest.fixture(scope="session")
def guest_image(harnesses):
    if sys.platform != "linux":
        pytest.skip("a sandbox host needs Linux")
    from support import guest

    return guest.image()


@pytest.fixture
def hosts(site, guest_image):
    """Makes that many sandbox hosts."""
    from support import guest as sandbox

    guests, lives = [], []

    def make(count):
        for _ in range(count):
            guests.append(sandbox.Guest(site.root / f"guest{len(guests)}", guest_image))
        lives.extend(sandbox.LiveGuest(site, guest.wait()) for guest in guests[-count:])
        return lives[-count:]

    yield make
    for each in (*lives, *guests):
        each.close()


@pytest.fixture
def host(hosts):
    return hosts(1)[0]


@pytest.fixture(scope="session")
def collection(tmp_path_factory):
    """The directory in which the Ansible collection is installed."""
    from support import estate

    return estate.install_collection(tmp_path_factory.mktemp("collections"))
