"""A host runs dshplay on its own Python, which may be far older than the controller's."""

import json
import subprocess

import pytest
from support import ROOT, tool
from support.live import Mix
from support.sshd import Sshd

from dshplay import store

pytestmark = pytest.mark.slow
OLDEST = "3.10"


@pytest.fixture(scope="module")
def python():
    def build(directory):
        conda = ["--quiet", "--yes", "--override-channels", "--channel=conda-forge"]
        argv = [tool("micromamba"), "create", *conda, "--prefix", directory / "python", f"python={OLDEST}"]
        subprocess.run(argv, check=True)

    return store.provide(f"tools/python-{OLDEST}-for-tests", build) / "python/bin/python3"


def test_a_host_on_the_oldest_python_keeps_its_work_through_a_restart(live, python, request):
    site = live.site
    passed_on = ("HOME", "PATH", "DSHPLAY_STORE", "PKG_NATIVE_CACHE_PATH", "DSH_TELEMETRY_DISABLED")
    sshd = Sshd(site.root / "sshd", {name: site.env[name] for name in passed_on})
    request.addfinalizer(sshd.close)
    site.write("hosts.yml", json.dumps({"all": {"hosts": {"far": {"ansible_python_interpreter": str(python)}}}}))
    reach = ["-i", "hosts.yml", "--ssh-config", sshd.config]
    # These use the libraries that are sent along: Jinja, PyYAML and cronsim.
    more = """
- command: "{{ ansible_python_interpreter }} -V"
  register: said
- copy: {content: "{{ {'said': said.stdout} | to_yaml }}", dest: ~/said}
- dsh_power_policy:
    commands: {sleep: "true"}
    schedules: [{action: sleep, cron: "0 4 29 2 *"}]
"""
    playbook = site.playbook(live.tasks(more))
    playbook.write_text(playbook.read_text().replace("hosts: localhost", "hosts: far"))
    site.run("apply", playbook, *reach)
    assert f"Python {OLDEST}." in (site.user / "said").read_text()
    keeper = live.status()["keeper"]["pid"]
    assert python.samefile(f"/proc/{keeper}/exe")
    mix = Mix(live.log_in())
    live.while_draining("restart", *reach)
    mix.check(clean=True)
    assert "Traceback" not in live.log()


def test_the_collection_says_that_ansible_s_python_is_too_old(python):
    finished = subprocess.run([python, "-I", "-S", ROOT / "collection/engine"], capture_output=True, text=True)
    assert finished.returncode == 1
    assert finished.stderr.startswith(f"Ansible must run on Python 3.15 or later, and this is {OLDEST}.")
