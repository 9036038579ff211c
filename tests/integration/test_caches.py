"""No cache hides an edit, even one that keeps a file's size and time."""

import json
import os

import pytest
from support import CURRENT, OLDER


def edit(path, old, new):
    before, content = path.stat(), path.read_bytes()
    assert old in content and len(old) == len(new)
    path.write_bytes(content.replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.slow
def test_on_the_host_and_in_the_project(site):
    site.bundle("demo", code="export function apply() { /* one */ }")
    site.write("note.j2", "one")
    site.write(
        "modules/mine.py",
        "from dshplay.api import Module\nclass Mine(Module):\n def run(self, host): host.write(host.path('mine'), b'one')",
    )
    tasks = """
        - dsh_runtime: {version: 0.2.1rc2}
        - dsh_bundle: {name: demo, source: demo}
        - dsh_row: {id: demo, config: {word: one}}
        - dsh_env: {name: WORD, value: one}
        - template: {src: note.j2, dest: note}
        - mine:
    """
    site.apply(tasks)
    repair = next(site.profile.glob(".dshplay/repairs/*/*/*/package.json"))
    edits = [
        (0, repair, b"name", b"nome"),
        (1, site.profile / "node_modules/demo/index.js", b"one", b"two"),
        (1, site.project / "demo/index.js", b"one", b"two"),
        (2, site.patch, b"word: one", b"word: two"),
        (3, site.home / ".env", b"one", b"two"),
        (4, site.project / "note", b"one", b"two"),
        (4, site.project / "note.j2", b"one", b"two"),
        (5, site.project / "modules/mine.py", b"one", b"two"),
    ]
    for task, *change in edits:
        edit(*change)
        assert [index for index, status in enumerate(site.apply(tasks).statuses) if status == "changed"] == [task], (
            change
        )


def test_the_harness_and_the_copies_in_the_store(site):
    site.env["DSHPLAY_STORE"] = str(site.root / "store")
    launcher = site.write("dsh", f'#!/bin/sh\nexec {site.harnesses[CURRENT]} "$@"\n')
    launcher.chmod(0o755)
    tasks = "- {dsh_bundle: {name: '@deepseek-ai/dsh-base'}, register: base}\n- debug: {var: base.version}\n- dsh_service: {state: stopped}"

    def version():
        return site.apply(tasks, "-e", json.dumps({"dsh_bin": str(launcher)})).host["tasks"][1]["msg"]["base.version"]

    assert version() == "0.2.1-rc.2"
    copies = {
        path: path.read_bytes()
        for pattern in ("companion/*/index.mjs", "code/*/dshplay/errors.py")
        for path in (site.root / "store").glob(pattern)
    }
    assert len(copies) == 2
    for path in copies:
        edit(path, b"import", b"impart")
    edit(launcher, CURRENT.encode(), OLDER.encode())
    assert version() == "0.1.5-rc.1" and all(path.read_bytes() == content for path, content in copies.items())
