"""Prints findings as text, JSON, GitHub annotations or SARIF."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dshplay import __version__
from dshplay.errors import Position, Problem
from dshplay.harness.rulebook import RULES, severity
from dshplay.secrets import mask_shapes


def _place(problem: Problem) -> Position:
    """Return the position, relative to the working directory where it can be, as annotations need."""
    place = problem.position or Position(".")
    path, here = Path(place.file), Path.cwd()
    return place._replace(file=(path.relative_to(here) if path.is_relative_to(here) else path).as_posix())


def finding(problem: Problem) -> dict[str, Any]:
    file, line, column, _ = _place(problem)
    about = {"rule": problem.rule, "severity": severity(problem), "file": file, "line": line, "column": column}
    return about | {"message": mask_shapes(problem.message), "fix": problem.fix or f"see `dshplay doc {problem.rule}`"}


def as_text(problems: list[Problem]) -> Iterator[str]:
    for problem in problems:
        each = finding(problem)
        yield str(Problem(f"{each['severity']} [{each['rule']}] {each['message']}", each["fix"], _place(problem)))


def as_json(problems: list[Problem]) -> Iterator[str]:
    yield json.dumps({"findings": [*map(finding, problems)]})


def as_github(problems: list[Problem]) -> Iterator[str]:
    def escaped(text: str, also: str = "") -> str:
        return "".join(f"%{ord(each):02X}" if each in "%\r\n" + also else each for each in text)

    for each in map(finding, problems):
        place = f"file={escaped(each['file'], ':,')},line={each['line']},col={each['column']},title={each['rule']}"
        yield f"::{each['severity']} {place}::" + escaped(f"{each['message']}\nFix: {each['fix']}")


def as_sarif(problems: list[Problem]) -> Iterator[str]:
    def result(each: dict[str, Any]) -> dict[str, Any]:
        path = Path(each["file"])
        location = {
            "artifactLocation": {"uri": path.as_uri() if path.is_absolute() else quote(each["file"])},
            "region": {"startLine": each["line"], "startColumn": each["column"]},
        }
        text = f"{each['message']}. Fix: {each['fix']}"
        return {
            "ruleId": each["rule"],
            "level": each["severity"],
            "message": {"text": text},
            "locations": [{"physicalLocation": location}],
        }

    rules = [
        {"id": name, "shortDescription": {"text": rule.about}, "defaultConfiguration": {"level": rule.severity}}
        for name, rule in RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "dshplay", "version": __version__, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": [result(finding(problem)) for problem in problems],
    }
    yield json.dumps({"version": "2.1.0", "runs": [run]}, indent=1)


FORMATS: dict[str, Callable[[list[Problem]], Iterator[str]]] = {
    "text": as_text,
    "json": as_json,
    "github": as_github,
    "sarif": as_sarif,
}
