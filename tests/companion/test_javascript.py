import re
import subprocess
from pathlib import Path

from support import tool

from dshplay import resources

# These run in a trial, an inspection or the page, and not as part of the companion.
_OTHER_PLUGINS = {"client.js", "config-keys.mjs", "health.mjs", "inspect.mjs", "trial.mjs"}


def test_the_companion_s_own_decisions():
    files = sorted(Path(__file__).parent.glob("*.test.mjs"))
    finished = subprocess.run([tool("node"), "--test", *files], capture_output=True, encoding="utf-8", timeout=120)
    assert files and finished.returncode == 0, finished.stdout + finished.stderr


def test_only_the_adapter_uses_the_harness_s_context():
    outside = [path for path in resources.COMPANION.glob("*.*js") if path.name not in _OTHER_PLUGINS]
    assert [path.name for path in outside if re.search(r"\bctx\??\.", path.read_text("utf-8"))] == []
