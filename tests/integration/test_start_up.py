"""A run that changes nothing spends most of its time on imports, so it leaves out what only a change needs."""

HEAVY = [
    *("asyncio", "concurrent.futures", "dataclasses", "logging", "socket", "ssl", "subprocess", "tarfile", "zipfile"),
    *("tempfile", "shutil", "dshplay.profile.pnpm", "dshplay.profile.presets", "dshplay.store.runtime"),
    *("http", "urllib.request", "cronsim", "gevent", "pexpect", "pssh"),
    *("dshplay.authoring", "dshplay.keeper", "dshplay.lint", "dshplay.fleet.ssh", "dshplay.wire.payload"),
    *("dshplay.change.cutover", "dshplay.change.trial", "dshplay.change.undo", "dshplay.profile.checks"),
    *("dshplay.harness.syntax.editor", "dshplay.run.operations", "dshplay.run.service_control", "dshplay.stage.diffs"),
]
TASKS = """
    - file: {path: "{{ dsh_home }}/{{ item }}", state: directory}
      loop: [prompts, skills]
    - dsh_row: {id: timer, disabled: true}
      notify: mark
    - template: {src: note.j2, dest: "{{ dsh_home }}/note"}
"""
HANDLERS = "handlers: [{name: mark, debug: {}}]"


def test_a_run_that_changes_nothing_imports_no_heavy_module(site):
    site.write("note.j2", "for {{ inventory_hostname }}")
    site.apply(TASKS, play=HANDLERS)
    site.env["PYTHONPROFILEIMPORTTIME"] = "1"
    again = site.apply(TASKS, play=HANDLERS)
    imported = {line.rpartition("|")[2].strip() for line in again.output.splitlines()}
    assert not again.host["changed"] and "dshplay.run.play" in imported
    assert [name for name in HEAVY if name in imported] == []
