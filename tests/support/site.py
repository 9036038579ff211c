"""A user's machine in a temporary directory: their home, a project, and the real `dshplay` command."""

import json
import os
import subprocess
import sys
import tarfile
import textwrap
from contextlib import suppress
from pathlib import Path

from dshplay.harness.syntax.document import parse
from dshplay.system.native import WINDOWS, process_table
from support import CURRENT, kill, snapshot

DSHPLAY = str(Path(sys.executable).with_name("dshplay"))
_HOME = "USERPROFILE" if WINDOWS else "HOME"
_COMMAND = [sys.executable, "-m", "dshplay"] if WINDOWS else [DSHPLAY]


class Run:
    def __init__(self, finished):
        self.rc, self.stdout, self.stderr = finished.returncode, finished.stdout, finished.stderr
        self.output = self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def host(self):
        return self.json["hosts"]["localhost"]

    @property
    def statuses(self):
        return [task["status"] for task in self.host["tasks"]]


class Site:
    def __init__(self, root, harnesses):
        self.root, self.harnesses, self.version = root, harnesses, CURRENT
        self.timeout = 300
        self.user, self.project = root / "user", root / "project"
        self.home = self.user / ".dsh"
        self.profile = self.home / "profiles" / "web"
        self.patch = self.profile / "cordis.patch.yml"
        for directory in (self.user, self.project):
            directory.mkdir()
        inherited = {
            name: value for name, value in os.environ.items() if not name.startswith(("DEEPSEEK_", "XDG_", "DBUS_"))
        }
        inherited.pop("DSH_HOME", None)
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)
        # Nothing listens on port 9, so a harness that is given no model cannot reach the real one.
        self.env = inherited | {_HOME: str(self.user), "DEEPSEEK_BASE_URL": "http://127.0.0.1:9"}

    @property
    def dsh_bin(self):
        return self.harnesses[self.version]

    def write(self, path, content):
        path = self.project / path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    def playbook(self, tasks, play="", name="play.yml", harness=True):
        """`harness` names a dsh_bin, which spares the runtime's repairs."""
        head = "- hosts: localhost\n" + textwrap.indent(textwrap.dedent(play).strip("\n"), "  ") + "\n"
        self.write(
            "host_vars/localhost.yml", f"dsh_bin: {self.dsh_bin}\n" if harness and "dsh_runtime" not in tasks else ""
        )
        return self.write(
            name, head + "  tasks:\n" + textwrap.indent(textwrap.dedent(tasks).strip("\n"), "    ") + "\n"
        )

    def start(self, *args, **options):
        pipe = subprocess.PIPE
        return subprocess.Popen(
            [*_COMMAND, *map(str, args)],
            cwd=self.project,
            env=self.env,
            encoding="utf-8",
            stdout=pipe,
            stderr=pipe,
            **options,
        )

    def run(self, *args, rc=0, stdin=""):
        argv = [*_COMMAND, *map(str, args)]
        run = Run(
            subprocess.run(
                argv,
                cwd=self.project,
                env=self.env,
                encoding="utf-8",
                capture_output=True,
                input=stdin,
                timeout=self.timeout,
            )
        )
        assert "Traceback" not in run.output, run.output
        assert rc is None or run.rc == rc, run.output
        return run

    def apply(self, tasks, *args, rc=0, play=""):
        return self.run("apply", self.playbook(tasks, play).name, "--json", *args, rc=rc)

    def refused(self, tasks, *args, rc=1, play=""):
        """The text of a run that fails, and changes nothing."""
        before = snapshot(self.home)
        output = self.run("apply", self.playbook(tasks, play).name, *args, rc=rc).output
        assert snapshot(self.home) == before
        return output

    def converge(self, tasks, *args, play=""):
        """Check mode foretells the run and writes nothing; the run changes something; a second changes nothing."""
        before = snapshot(self.home), self.home.exists()
        foretold = self.apply(tasks, "--check", *args, play=play)
        assert (snapshot(self.home), self.home.exists()) == before
        first = self.apply(tasks, "--diff", *args, play=play)
        assert first.host["changed"], first.output
        assert foretold.statuses == first.statuses
        assert self.apply(tasks, *args, play=play).host["changed"] == 0
        return first

    def dsh(self, *args, home=None):
        env = self.env | {"DSH_HOME": str(home or self.home)}
        return subprocess.run(
            [self.dsh_bin, *args], env=env, cwd=self.user, capture_output=True, encoding="utf-8", timeout=120
        )

    def dump(self, profile="web", home=None):
        finished = self.dsh("--profile", profile, "--dump-config", home=home)
        assert finished.returncode == 0, finished.stderr
        return parse("dump", finished.stdout.encode()).value

    def rows(self, **where):
        return {row.get("id"): row for row in self.dump(**where)}

    def with_patch(self, content):
        """A profile that the harness made, with this patch file."""
        if not self.profile.exists():
            self.dump()
        return self.write(self.patch, content)

    def manifest(self):
        return json.loads((self.profile / "package.json").read_text())

    def bundles(self):
        return self.manifest()["dsh"]["profile"]["bundles"][2:]

    def bundle(self, name, version="1.0.0", config=None, code="export function apply() {}\n", patch=None, **manifest):
        """A package in the project, whose one row has its name."""
        short = name.rpartition("/")[2]
        fields = {"name": name, "version": version, "type": "module", "main": "index.js"}
        self.write(
            f"{short}/package.json",
            json.dumps(fields | {"dsh": {"bundle": {"patch": "./cordis.patch.yml"}}} | manifest),
        )
        row = {"id": short, "name": name, "config": config or {"version": version}}
        self.write(f"{short}/cordis.patch.yml", patch or json.dumps([{"insert": [row]}]))
        return self.write(f"{short}/index.js", code).parent

    def tarball(self, name, **options):
        directory = self.bundle(name, **options)
        with tarfile.open(directory.with_suffix(".tgz"), "w:gz") as archive:
            archive.add(directory, "package")
        return directory.with_suffix(".tgz")

    def processes(self):
        """Only what this test started has this HOME."""
        for pid in process_table.pids():
            with suppress(OSError):
                if f"{_HOME}={self.user}" in process_table.environment(pid):
                    yield pid

    def close(self):
        while running := list(self.processes()):
            for pid in running:
                kill(pid)
