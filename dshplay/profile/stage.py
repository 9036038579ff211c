"""The host as modules see it. They read and write this view; only the transaction touches the real one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dshplay import store
from dshplay.errors import Problem
from dshplay.harness import dotenv, packages
from dshplay.harness.layout import Layout
from dshplay.harness.syntax.writer import inline
from dshplay.profile.profile import Profile, UserLayer
from dshplay.profile.row_edits import RowEditor
from dshplay.secrets import Secrets, has_key_shape
from dshplay.stage.files import Files
from dshplay.store.release import Release
from dshplay.system import disk, processes, programs

if TYPE_CHECKING:
    from dshplay.profile.installer import Installer

_SCRATCH = ".dshplay-scratch-"


class Stage(Files):
    def __init__(self, layout: Layout, dsh_bin: Path | None = None, *, check: bool = True) -> None:
        self.layout = layout
        self.dsh_bin = dsh_bin
        self.check = check
        self.profile = Profile(self, layout)
        self.secrets = Secrets()
        self.cleanup = ExitStack()
        self.notes: list[str] = []
        self.warnings: list[str] = []
        self._releases: dict[Path, Release] = {}
        # Set by the play.
        self.directory = Path.cwd()
        self.rehearsal = False  # this is not the host that the play is for, so its services say nothing
        self.accepted: frozenset[str] = frozenset()
        self.declared: list[tuple[str, dict[str, Any]]] = []
        self.progress: Callable[[str], None] = lambda _text: None
        self.upcoming: Callable[[], Iterator[Any]] = lambda: iter(())
        super().__init__()

    def forget(self) -> None:
        super().forget()
        self.profile.forget()
        # What tasks ask of the service at the next commit, beyond what the files imply.
        self.requests: dict[str, Any] = {}

    def rewind(self, length: int) -> None:
        super().rewind(length)
        self.profile.forget()

    def path(self, name: str) -> Path:
        """A path as a task gave it. `~` is the user's home."""
        try:
            return self.directory / Path(name).expanduser()
        except RuntimeError:
            raise Problem(f"there is no home directory for '{name}'", "check the user's name") from None

    def note(self, change: str) -> None:
        """Count the task as changed, and say how, where a diff of files would not."""
        self.notes.append(change)

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    def scratch_beside(self, path: Path) -> Path:
        """A private directory on the same file system, gone at the end of the play."""
        self.sweep_scratch(path.parent)
        scratch = path.with_name(f"{_SCRATCH}{os.getpid()}-{os.urandom(4).hex()}")
        self.cleanup.callback(disk.remove_if_empty, disk.make_private_directory(scratch))
        self.cleanup.callback(disk.remove_tree, scratch)
        return scratch

    def sweep_scratch(self, directory: Path) -> None:
        store.sweep(directory, _SCRATCH)

    def write_state(self, path: Path, state: dict[str, Any]) -> bool:
        changed = super().write_state(path, state)
        if changed and path.parent == self.layout.state:
            super().write_state(disk.spare(path), state)
        return changed

    def pinned_runtime(self) -> dict[str, Any]:
        return self.read_state(self.layout.state / "runtime.json")

    def pin_runtime(self, version: str, executable: Path) -> bool:
        return self.write_state(self.layout.state / "runtime.json", {"version": version, "executable": str(executable)})

    @cached_property
    def _dsh_on_path(self) -> Path | None:
        """Or else the one that is running, as it is for someone who starts it through npx."""
        if found := programs.which("dsh"):
            return found
        running = processes.harnesses_of(self.layout.home) if self.exists(self.layout.home) else []
        launchers = (Path(each.cwd, each.argv[-len(processes.launch_arguments(each)) - 1]) for each in running)
        return next((path for path in launchers if os.access(path, os.X_OK)), None)

    def find_release(self) -> Release | None:
        pinned = (
            None if self.dsh_bin else (self.pinned_runtime() or self.read_state(self.layout.service)).get("executable")
        )
        executable = self.dsh_bin or (Path(pinned) if pinned else self._dsh_on_path)
        if executable and executable not in self._releases:
            self._releases[executable] = Release.of(executable, self.progress)
        return self._releases[executable] if executable else None

    @property
    def release(self) -> Release:
        release = self.find_release()
        if release is None:
            raise Problem(
                "this host has no harness",
                "add a dsh_runtime task above, or set the variable `dsh_bin`",
                rule="no-harness",
            )
        return release

    def rows(self, layer: UserLayer = "profile") -> RowEditor:
        return RowEditor(self.profile, layer)

    def profiles(self) -> list[Profile]:
        """Every profile of the home."""
        names = [
            name for name in self.listdir(self.layout.profile.parent) if name != "node_modules" and name[0] not in ".-"
        ]
        every = (
            self.profile if name == self.layout.profile_name else Profile(self, Layout(self.layout.home, name))
            for name in names
        )
        return [profile for profile in every if profile.exists()]

    def _credentials(self) -> Secrets:
        found = Secrets()
        with suppress(Problem, OSError):
            found.add_all(packages.section(self.load(self.layout.credentials, private=True), "refs"))
        return found

    def refuse_secrets(self, argv: list[str], instead: str) -> None:
        """Every user of a host can read a command line. A short credential is a placeholder, and may be any word."""
        line = " ".join(argv)
        if has_key_shape(line) or any(len(each) >= 12 and each in line for each in self._credentials().values):
            raise Problem("this would put a secret on a command line, which others can read", f"pass it by {instead}")

    def learn_stored_secrets(self) -> None:
        self.secrets.values |= self._credentials().values
        with suppress(Problem, OSError):
            self.secrets.add_named(dotenv.values((self.read(self.layout.env) or b"").decode(errors="replace")))
        with suppress(Problem, OSError):
            self.secrets.add_named([self.read_state(self.layout.service).get(key) for key in ("env", "inherited")])

    # The service. Its code is imported only by the plays that have one.

    def define_service(self, declared: dict[str, Any]) -> None:
        from dshplay.service.definition import define

        define(self, declared)

    def update_service(self) -> None:
        if self.exists(self.layout.service):
            from dshplay.service.definition import follow_runtime

            follow_runtime(self)

    def request_restart(self, why: str, force: bool = False) -> None:
        from dshplay.run.keeper_tasks import stage_restart

        stage_restart(self, why, force)

    def set_policy(self, name: str, settings: dict[str, Any] | None) -> None:
        """None removes it."""
        policy = {key: value for key, value in self.read_state(self.layout.policy).items() if key != name}
        if not self.exists(self.layout.service) and (settings is not None or name == "resume"):
            rule = "unavailable" if self.rehearsal else ""
            raise Problem("a policy needs a service to carry it out", "add dsh_service above", rule=rule)
        if self.write_state(self.layout.policy, policy if settings is None else policy | {name: settings}):
            self.note(f"{name} policy: {'the defaults' if not settings else inline(settings)}")

    @cached_property
    def installer(self) -> Installer:
        from dshplay.profile.installer import Installer

        return Installer(self)
