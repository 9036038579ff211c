"""Runs pytest under wine 10, with Windows CPython and the Windows harness. Needs root, mmdebstrap and micromamba.

Wine runs in namespaces of its own, where the only network is loopback: pip finds its wheels in a folder, npm a
registry, and ssh a Linux host.
"""

import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from dshplay import store
from dshplay.store import runtime
from support import CURRENT, ROOT, debian_image, ssh_bridge, tool
from support.registry import Registry
from support.sshd import Sshd

_UNSHARE = ["unshare", "--pid", "--net", "--mount", "--uts", "--ipc", "--fork", "--kill-child", "--mount-proc"]
_PYTHON = "3.14"  # the newest that conda-forge has for Windows
_LIBRARIES = ["click", "colorama", "cronsim", "jinja2", "jsonschema", "pexpect", "pip", "pytest", "pyyaml"]


def _run(*argv, **options):
    subprocess.run(list(map(str, argv)), check=True, **options)


def _download(directory):
    conda = ["--quiet", "--yes", "--platform=win-64", "--override-channels", "--channel=conda-forge"]
    _run(tool("micromamba"), "create", *conda, "--prefix", directory / "python", f"python={_PYTHON}")
    _run("rm", "-rf", directory / "python" / "lib")  # it would hide Lib
    pip, wheels = (
        [sys.executable, "-m", "pip", "--quiet"],
        ["--platform=win_amd64", f"--python-version={_PYTHON}", "--only-binary=:all:"],
    )
    packages = directory / "python" / "Lib" / "site-packages"
    _run(*pip, "install", *wheels, "--constraint", ROOT / "requirements-dev.txt", "--target", packages, *_LIBRARIES)
    needed = f"{runtime.WHEEL}=={CURRENT}", runtime.NODE, runtime.TIME_ZONES
    _run(*pip, "download", *wheels, "--no-deps", "--dest", directory / "wheels", *needed)
    _run("npm", "pack", "--silent", runtime.PNPM, runtime.PNPM.replace("pnpm", "@pnpm/exe.win32-x64"), cwd=directory)


def _inside(image, windows, work, arguments):
    mounts = {"mnt/project": ROOT, "mnt/windows": windows, "mnt/work": work}
    _run(tool("ip"), "link", "set", "lo", "up")
    for folder in ("mnt", "tmp"):
        _run("mount", "-t", "tmpfs", "none", image / folder)
    _run("mount", "-t", "proc", "none", image / "proc")
    _run("mount", "-t", "sysfs", "-o", "ro", "none", image / "sys")
    _run("mount", "--rbind", "/dev", image / "dev")
    for place, source in mounts.items():
        _run("mount", "--mkdir", "--bind", *["-o", "ro"] * (source == ROOT), source, image / place)
    registry = Registry()
    for tarball in windows.glob("*.tgz"):
        registry.publish(tarball)
    sshd = Sshd(work / "sshd", {"HOME": work, "DSHPLAY_STORE": work / "store"})
    config = r"Z:\mnt\work\sshd\ssh_config"
    bridge = ssh_bridge.serve(lambda word: str(sshd.config) if word == config else word)
    env = {
        "PATH": "/usr/bin:/usr/sbin",
        "LANG": "C.UTF-8",
        "HOME": "/mnt/work",
        "XDG_RUNTIME_DIR": "/tmp",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml=",
        "CI": "true",
        "PYTHONPATH": r"Z:\mnt\project",
        "PYTHONPYCACHEPREFIX": r"Z:\mnt\windows\bytecode",
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": r"Z:\mnt\windows\wheels",
        "npm_config_registry": registry.url,
        "DSHPLAY_STORE": r"C:\the störe",
        "PKG_NATIVE_CACHE_PATH": r"C:\native",
        "LINUX_HOST_SSH_CONFIG": config,
        "SSH_BRIDGE": str(bridge),
    }
    pytest = [
        "/mnt/windows/python/python.exe",
        "-m",
        "pytest",
        "-p",
        "no:cacheprovider",
        r"--basetemp=C:\tests é 测",
        *arguments,
    ]
    # A Windows program cannot write to a terminal or file of ours, only to a pipe.
    script = f"cd /mnt/project; /usr/lib/wine/wine64 {shlex.join(pytest)} </dev/null 2>&1 | cat"
    return subprocess.run([tool("chroot"), image, "bash", "-o", "pipefail", "-c", script], env=env).returncode


def main(arguments):
    image = debian_image("wine", "trixie", "apt", "wine,wine64")
    windows = store.provide(f"tools/windows-{_PYTHON}-for-tests", _download)
    if os.getpid() == 1:
        return _inside(image, windows, Path(arguments[0]), arguments[1:] or ["tests/platforms"])
    with tempfile.TemporaryDirectory() as work:
        return subprocess.run([*_UNSHARE, sys.executable, "-m", "support.wine", work, *arguments]).returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
