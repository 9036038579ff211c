"""Checking each kind of subject, and gathering the findings."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from dshplay import store
from dshplay.errors import Position, Problem, collected
from dshplay.harness.composition import Layer, Tree
from dshplay.harness.layout import MANIFEST, Layout
from dshplay.harness.patchfile import fatal_shapes
from dshplay.harness.rulebook import RULES, lenient, severity
from dshplay.lint import discovery
from dshplay.lint.bundles import check_bundle
from dshplay.lint.discovery import Subject
from dshplay.lint.fixes import FIXABLE, stage_fixes
from dshplay.profile.checks.conflicts import check_conflicts
from dshplay.profile.checks.home import check_home
from dshplay.profile.checks.patches import check_patch_file
from dshplay.profile.checks.tree import SourceMap, check_tree
from dshplay.profile.creation import ensure_profile
from dshplay.profile.repairs import repair
from dshplay.profile.stage import Stage
from dshplay.stage.context import RunContext

_MAX_REPAIRS = 50
# With one of these there is no tree to go on with.
_UNREADABLE = frozenset(
    """unreadable-file too-large encoding yaml-syntax rows-after-empty-list empty-file several-documents duplicate-key
    tab-indent unquoted-at bad-escape unknown-tag not-a-list not-a-patch bad-insert misparsed-js bad-manifest
    bad-credentials not-a-bundle bundle-patch-missing""".split()  # noqa: SIM905
)
Check = Callable[[], list[Problem]]


class Settings(NamedTuple):
    dsh_bin: Path | None = None
    profile: str | None = None
    boot: bool = False
    fix: bool = False
    inventory: tuple[str, ...] = ()
    limit: str = ""
    extra_vars: tuple[str, ...] = ()
    ignored: frozenset[str] = frozenset()


class Validator:
    def __init__(self, settings: Settings, progress: Callable[[str], None]) -> None:
        self.settings, self.progress = settings, progress
        self.problems: list[Problem] = []
        self.diffs: list[str] = []
        self.checked = 0

    def validate(self, paths: tuple[Path, ...]) -> list[Problem]:
        subjects: dict[tuple[str, Path], Subject] = {}
        for path in paths:
            with collected(self.problems, Position(str(path))):
                found = list(discovery.subjects(path)) or [Subject("unknown", path)]
                subjects |= {(each.kind, each.path.absolute()): each for each in found}
        for subject in subjects.values():
            self.checked += subject.kind != "unknown"
            with collected(self.problems, Position(str(subject.path))):
                try:
                    getattr(self, f"_{subject.kind}")(subject)
                except OSError as error:
                    raise Problem(
                        f"cannot read {error.filename}: {error.strerror}", "check its mode", rule="unreadable-file"
                    ) from None
        unique: dict[object, Problem] = {}
        for problem in self.problems:
            problem.rule = (
                problem.rule
                if problem.rule in RULES
                else "unchecked"
                if problem.rule == "no-harness"
                else "task-failed"
            )
            key = (
                problem.position and (Path(problem.position.file).absolute(), problem.position.line),
                problem.rule,
                problem.message,
            )
            if severity(problem) == "error" or not self._is_ignored(problem):
                unique.setdefault(key, problem)
        return sorted(unique.values(), key=lambda problem: (problem.position or Position(""))[:3])

    def _is_ignored(self, problem: Problem) -> bool:
        marked = problem.position and re.search(r"#\s*dshplay:\s*ignore(?:\[(.*?)\])?", problem.position.text)
        on_line = marked and (marked[1] is None or problem.rule in re.split(r"[,\s]+", marked[1]))
        return problem.rule in self.settings.ignored or bool(on_line)

    def _stage(self, layout: Layout) -> Stage:
        dsh_bin = self.settings.dsh_bin and self.settings.dsh_bin.absolute()
        return Stage(layout, RunContext(dsh_bin, progress=self.progress))

    def _with_repairs(self, stage: Stage, check: Check) -> bool:
        """Each repair is staged and the check run again, so that one fault does not hide the next.

        Returns whether the files on disk can be read as they are.
        """
        mended: list[Problem] = []
        for _ in range(_MAX_REPAIRS):
            problems: list[Problem] = []
            with collected(problems):
                problems += check()
            fixed = stage_fixes(stage, problems) if any(each.rule in FIXABLE for each in problems) else []
            if not fixed:
                break
            mended += fixed
        if mended and self.settings.fix:
            self._write(stage)
            mended = []
        self.problems += mended + problems
        return not mended and not any(each.rule in _UNREADABLE and not each.lenient for each in problems)

    def _write(self, stage: Stage) -> None:
        from dshplay.stage import diffs
        from dshplay.system import disk
        from dshplay.system.locks import harness_lock

        with harness_lock(stage.layout.manifest):
            if stage.is_stale():
                raise Problem("a file changed while it was being fixed", "run this again")
            for write in stage.pending():
                if write.after.kind != "file" or write.before.kind != "file":
                    continue
                if isinstance(content := write.after.data, bytes):
                    is_secret = write.path in (stage.layout.env, stage.layout.credentials)
                    shown = (
                        []
                        if is_secret
                        else [*diffs.unified(str(write.path), write.path.read_bytes(), content, stage.secrets)]
                    )
                    self.diffs.append("\n".join(shown) or f"{write.path}: fixed")
                    disk.write_atomic(write.path, content, write.after.mode, write.after.owner)
                else:
                    self.diffs.append(f"{write.path}: mode {write.after.mode:04o}")
                    write.path.chmod(write.after.mode)

    def _boot(self, stage: Stage, sound: bool, subject: Path) -> list[Problem]:
        if not self.settings.boot:
            return []
        if not stage.harness.find():
            return [
                Problem(
                    "it was not booted, for lack of a harness",
                    "name one with --dsh-bin",
                    Position(str(subject)),
                    "unchecked",
                )
            ]
        from dshplay.change.trial import Trial
        from dshplay.lint.config_schema import check_configs

        if not sound:
            return [
                Problem(
                    "it was not booted, because of its errors", "fix those first", Position(str(subject)), "unchecked"
                )
            ]
        trial = Trial(stage)
        return [*trial.problems(), *check_configs(trial)]

    def _on_stock_profile(self) -> Stage:
        home = store.root() / "stock"
        stage = self._stage(Layout(home, self.settings.profile or "web"))
        stage.assume_missing(home)
        ensure_profile(stage)
        repair(stage, stage.profile)
        return stage

    def _wants_harness(self) -> bool:
        return bool(self.settings.dsh_bin or self.settings.boot)

    def _unknown(self, subject: Subject) -> None:
        what = (
            "holds nothing that dshplay reads"
            if subject.path.is_dir()
            else "is no playbook, inventory, patch file or bundle"
        )
        raise Problem(f"this {what}", rule="unchecked")

    def _patch(self, subject: Subject) -> None:
        path = subject.path.absolute()
        stage = self._stage(Layout(store.root() / "stock"))

        def check() -> list[Problem]:
            document = stage.document(path)
            if document is None:
                raise Problem(f"cannot read {subject.path}", "check the path", rule="unreadable-file")
            problems = list(check_patch_file(document))
            if not any(fatal_shapes(document)):
                tree = Tree([Layer("profile", str(path), path, document.value)])
                places = SourceMap(lambda _: document, Position(str(path)))
                problems += [*check_tree(tree, places, complete=False), *check_conflicts(None, tree, places)]
            return problems

        if self._with_repairs(stage, check) and self._wants_harness():
            stock = self._on_stock_profile()
            stock.symlink(stock.layout.patch, str(path))
            # The file may be meant for a profile with other bundles.
            found = [*map(lenient, check_home(stock)), *self._boot(stock, True, path)]
            self.problems += _moved(found, stock.layout.patch, path, stock.layout.home, path)

    def _bundle(self, subject: Subject) -> None:
        directory = subject.path.absolute()
        stage = self._stage(Layout(store.root() / "stock"))
        if (
            self._with_repairs(stage, lambda: check_bundle(stage, directory, self._wants_harness()))
            and self._wants_harness()
        ):
            stock, name = self._on_stock_profile(), stage.load(directory / MANIFEST).get("name", directory.name)
            link = stock.layout.node_modules / name
            stock.mkdir(link.parent)
            stock.symlink(link, str(directory))
            stock.profile.set_dependency(name, f"link:{directory}")
            stock.profile.set_bundles([*stock.profile.bundles(), name])
            found = check_home(stock)
            found += self._boot(stock, True, directory / MANIFEST)
            self.problems += _moved(found, link, directory, stock.layout.home, directory / MANIFEST)

    def _home(self, subject: Subject) -> None:
        for directory in sorted(subject.path.glob("profiles/*/")):
            if (directory / MANIFEST).exists() and self.settings.profile in (None, directory.name):
                with collected(self.problems, Position(str(directory / MANIFEST))):
                    self._profile(Subject("profile", directory, subject.named))

    def _profile(self, subject: Subject) -> None:
        directory = subject.path.absolute().resolve() if subject.path.name in ("", "..") else subject.path.absolute()
        in_home = directory.parent.name == "profiles"
        stage = self._stage(
            Layout(directory.parents[1] if in_home else store.root() / "stock", directory.name if in_home else "web")
        )
        if not in_home:
            stage.assume_missing(stage.layout.home)
            stage.mkdir(stage.layout.profile.parent)
            stage.symlink(stage.layout.profile, str(directory))
        installed = subject.named or (directory / "node_modules").exists()
        known = len(self.problems)
        sound = self._with_repairs(stage, lambda: check_home(stage, installed))
        self.problems += self._boot(stage, sound, directory / MANIFEST)
        if not in_home:
            self.problems[known:] = _moved(
                self.problems[known:], stage.layout.profile, directory, stage.layout.home, directory / MANIFEST
            )

    # Playbooks and what they read

    def _variables(self, subject: Subject) -> None:
        from dshplay.playbook.reading import Reader

        Reader(offline=True).variables(subject.path)

    def _inventory(self, subject: Subject) -> None:
        from dshplay.playbook.inventory import is_yaml_inventory
        from dshplay.playbook.reading import Reader
        from dshplay.playbook.targets import targets

        if not is_yaml_inventory(subject.path):
            raise Problem("only YAML inventories are checked, since others may run code", rule="unchecked")
        targets((str(subject.path),), "", Reader(offline=True))

    def _tasks(self, subject: Subject) -> None:
        raise Problem(
            "a file of tasks is checked through the playbook that imports it", "name that playbook", rule="unchecked"
        )

    def _playbook(self, subject: Subject) -> None:
        from dshplay.lint.playbooks import literal_secrets, offline_project
        from dshplay.lint.rehearsal import Rehearsal, at_task, plans_by_host

        settings = self.settings
        project = offline_project(subject.path, settings.inventory, settings.limit, settings.extra_vars)
        rollouts, problems = project.examine()
        self.problems += [*problems, *project.reader.unchecked, *literal_secrets(project.reader)]
        distinct: dict[str, Any] = {repr(plans): plans for plans in plans_by_host(rollouts).values()}
        for plans in distinct.values():
            with ExitStack() as cleanup:
                rehearsal = Rehearsal(plans, cleanup, settings.dsh_bin, self.progress)
                # With a task left out, what it would have brought is missing too.
                self.problems += [
                    lenient(
                        each,
                        bool(problems or project.reader.unchecked) and each.rule in ("unknown-id", "missing-package"),
                    )
                    for each in rehearsal.problems
                ]
                for stage in rehearsal.stages.values():
                    if stage.profile.exists():
                        found = [each for each in check_home(stage) if each.rule == "plugin-conflict" and each.lenient]
                        found += self._boot(stage, not rehearsal.problems and not problems, subject.path)
                        self.problems += [at_task(each, plans[-1], stage) for each in found]


def _moved(problems: list[Problem], staged: Path, real: Path, home: Path, otherwise: Path) -> Iterator[Problem]:
    """Findings in a home that exists only in a stage, at the real files that stand behind it."""
    for problem in problems:
        if problem.position and (path := Path(problem.position.file)).is_relative_to(home):
            inside = path.is_relative_to(staged)
            problem.position = (
                problem.position._replace(file=str(real / path.relative_to(staged)))
                if inside
                else Position(str(otherwise))
            )
        yield problem
