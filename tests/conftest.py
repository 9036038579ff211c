import os
from pathlib import Path

import pytest
from support import CURRENT, OLDER
from support.live import Live
from support.site import Site

from dshplay.host import runtime

_WORK = Path(__file__).parents[1] / ".work"
os.environ.setdefault("DSHPLAY_STORE", str(_WORK / "data" / "dshplay"))
os.environ.setdefault("PKG_NATIVE_CACHE_PATH", str(_WORK / "cache"))
os.environ["PATH"] = f"{Path(__file__).parent / 'support' / 'no-power'}{os.pathsep}{os.environ['PATH']}"
os.environ.update(DSH_TELEMETRY_DISABLED="1", DSH_TELEMETRY_MODE="DISABLED")


@pytest.fixture(scope="session")
def harnesses():
    runtime.pnpm(print)
    return {version: runtime.harness(version, print) for version in (CURRENT, OLDER)}


@pytest.fixture
def site(tmp_path, harnesses):
    made = Site(tmp_path, harnesses)
    yield made
    made.close()


@pytest.fixture(params=[CURRENT, OLDER])
def version(request):
    return request.param


@pytest.fixture
def live(site):
    made = Live(site)
    yield made
    made.close()
