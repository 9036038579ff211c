"""The keeper still starts after the Python that installed it has been upgraded or removed."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT

from dshplay.service import lasting_python
from dshplay.store import scripts

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it needs links and sh")
AWKWARD = "it's $HOME * `x`"


@pytest.fixture(autouse=True)
def own_store(tmp_path, monkeypatch):
    monkeypatch.setenv("DSHPLAY_STORE", str(tmp_path / "store"))


def install(path, is_recent=True):
    """A stand-in for an interpreter, which prints where it is and what it was given."""
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\n[ "$3" = -c ] && exit {int(not is_recent)}\necho "$(readlink -f "$0")" "$@"\n')
    path.chmod(0o755)
    return path


def output(*argv):
    return subprocess.check_output(argv, text=True).strip()


@pytest.mark.parametrize(
    ("release", "link", "inside"),
    [
        ("Cellar/python@3.12/3.12.%d_1", "opt/python@3.12", "Frameworks/Python.framework/Versions/3.12/bin/python3.12"),
        ("uv/cpython-3.12.%d-macos-aarch64-none", "uv/cpython-3.12-macos-aarch64-none", "bin/python3.12"),
        ("mise/installs/python/3.12.%d", "mise/installs/python/3.12", "bin/python3.12"),
    ],
)
def test_an_upgrade_is_followed_through_the_installer_s_link(tmp_path, release, link, inside):
    old, new = (install(tmp_path / (release % patch) / inside) for patch in (4, 5))
    link = tmp_path / link
    assert lasting_python.lasting_path(str(old)) == str(old)
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(tmp_path / (release % 4))
    named = lasting_python.lasting_path(str(old))
    assert lasting_python.lasting_path(str(new)) == str(new), "the link leads to another Python"
    shutil.rmtree(link.resolve())
    link.unlink()
    link.symlink_to(tmp_path / (release % 5))
    assert output(named) == str(new)


def test_a_removed_version_gives_way_to_another_that_is_recent_enough(tmp_path):
    versions = tmp_path / AWKWARD / "versions"
    install(versions / "2.7.18/bin/python3", is_recent=False)
    other, own = install(versions / "3.11.1/bin/python3"), install(versions / "3.12.4/bin/python3.12")
    script = scripts.keep("python", lasting_python.script_for(str(own)))
    assert output(script, "-I", AWKWARD) == f"{own} -I {AWKWARD}"
    shutil.rmtree(versions / "3.12.4")
    assert output(script, "-I", AWKWARD) == f"{other} -I {AWKWARD}"


@pytest.mark.parametrize("kind", ["--symlinks", "--copies"])
def test_a_virtual_environment_can_be_removed(tmp_path, kind):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", kind, tmp_path / "venv"], check=True)
    libraries = os.pathsep.join([str(ROOT), *sys.path])
    ask = "from dshplay.service import lasting_python; print(lasting_python.command())"
    named = subprocess.check_output(
        [tmp_path / "venv/bin/python", "-c", ask], env=os.environ | {"PYTHONPATH": libraries}, text=True
    ).strip()
    shutil.rmtree(tmp_path / "venv")
    assert output(named, "-I", "-S", "-c", "import sys; print(sys.version)") == sys.version
