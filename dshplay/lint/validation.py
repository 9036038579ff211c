"""One run of `validate`: its settings, and the stages on which it checks things."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from dshplay import store
from dshplay.errors import Position, Problem
from dshplay.harness.layout import Layout
from dshplay.profile.creation import ensure_profile
from dshplay.profile.repairs import repair
from dshplay.profile.stage import Stage
from dshplay.stage.context import Progress, RunContext


class Settings(NamedTuple):
    dsh_bin: Path | None = None
    profile: str | None = None
    boot: bool = False
    fix: bool = False
    inventory: tuple[str, ...] = ()
    limit: str = ""
    extra_vars: tuple[str, ...] = ()
    ignored: frozenset[str] = frozenset()

    @property
    def wants_harness(self) -> bool:
        return bool(self.dsh_bin or self.boot)


class Validation:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.settings, self.progress = settings, progress
        self.diffs: list[str] = []  # of what --fix has changed

    def stage(self, layout: Layout) -> Stage:
        dsh_bin = self.settings.dsh_bin and self.settings.dsh_bin.absolute()
        return Stage(layout, RunContext(dsh_bin, progress=self.progress))

    def empty_home(self, profile: str = "web") -> Stage:
        """Stage a home that exists nowhere on disk, for a subject that is in none."""
        stage = self.stage(Layout(store.root().resolve() / "stock", profile))
        stage.assume_missing(stage.layout.home)
        return stage

    def stock_home(self) -> Stage:
        """Stage a home with the profile that the harness would create."""
        stage = self.empty_home(self.settings.profile or "web")
        ensure_profile(stage)
        repair(stage, stage.profile)
        return stage


def at_real_files(problems: Iterable[Problem], stage: Stage, link: Path, otherwise: Path) -> Iterator[Problem]:
    """Move findings in an `empty_home` to the files that its `link` leads to, and the rest to `otherwise`."""
    real = Path(stage.stat(link, follow=False).target)
    for problem in problems:
        if problem.position and (path := Path(problem.position.file)).is_relative_to(link):
            problem.position = problem.position._replace(file=str(real / path.relative_to(link)))
        elif problem.position and Path(problem.position.file).is_relative_to(stage.layout.home):
            problem.position = Position(str(otherwise))
        yield problem
