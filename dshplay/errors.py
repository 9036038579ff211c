"""Problems that are the user's to fix, each with a place and a likely fix."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from dshplay.secrets import mask_source_line


class Position(NamedTuple):
    file: str
    line: int = 1
    column: int = 1
    text: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Problem(Exception):
    """Shown without a traceback. `rule` is the id under which `validate` reports it."""

    def __init__(self, message: str, fix: str = "", position: Position | None = None, rule: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.fix = fix
        self.position = position
        self.rule = rule
        self.lacks: str | None = None  # a directory of the store, which the controller can send instead
        self.lenient = False  # a warning, although its rule is an error elsewhere

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.message, self.fix, self.position, self.rule)

    def __str__(self) -> str:
        headline, *details = self.message.split("\n")
        lines = [f"{self.position}: {headline}" if self.position else headline]
        if self.position and self.position.text.strip():
            # A minified file is one long line: show the part around the column.
            skipped = max(0, self.position.column - 100)
            shown = mask_source_line(self.position.text)[skipped : skipped + 160].replace("\t", " ")
            lines += [f"    {shown}", f"    {' ' * (self.position.column - 1 - skipped)}^"]
        lines += [f"  {line}" for line in details]
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return "\n".join(lines)


class Problems(Problem):
    """Everything that one pass found."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = list({str(problem): problem for problem in problems}.values())
        super().__init__("\n".join(map(str, self.problems)))


@contextmanager
def located(position: Position | None) -> Iterator[None]:
    """Give a place to problems that are raised without one."""
    try:
        yield
    except Problem as problem:
        problem.position = problem.position or position
        raise


@contextmanager
def collected(problems: list[Problem], position: Position | None = None) -> Iterator[None]:
    """Note a problem and go on, so that one pass reports them all."""
    try:
        yield
    except Problem as problem:
        for each in problem.problems if isinstance(problem, Problems) else [problem]:
            each.position = each.position or position
            problems.append(each)


def did_you_mean(word: object, known: Iterable[object], otherwise: str = "") -> str:
    from difflib import get_close_matches  # start-up cost

    by_folded = {str(name).casefold(): name for name in known}
    folded = str(word).strip().casefold()
    near = [folded] if folded in by_folded else get_close_matches(folded, by_folded, n=3, cutoff=0.6)
    if not near:
        return otherwise
    return "did you mean " + " or ".join(f"'{by_folded[name]}'" for name in near) + "?"
