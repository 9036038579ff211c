"""Reading what a harness prints while it boots."""

from __future__ import annotations

import re
from collections.abc import Iterator

from dshplay.harness.findings import ALWAYS_FAILING, Finding
from dshplay.secrets import mask_shapes

_MAX_LINES = 12
_NOISE = re.compile(r"\s*(?:at |\.\.\. |\[cause\]|[}\]]|Package: |Node\.js v|dsh web: |$)")
_FAILED_PLUGINS = re.compile(r"(?m)^Failed plugins \(\d+\):\n((?: .*\n)*)")
_WAITING_PLUGINS = re.compile(r"(?m)^Plugins waiting for services \(\d+\):\n.*\n((?: .*\n)*)")
# A boot goes on after this warning, so it is not why the harness has ended.
_INACTIVE_ROWS = re.compile(r"(?m)^dsh: warning: \d+ entr\w+ did not activate\n(?:(?:\S+ \(\S+\): |\s).*\n)*")


def _meaningful(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if not _NOISE.match(line)]


def _failed_rows(table: str) -> list[str]:
    """One line for each row in the harness's table of failures, those that it cannot do without first."""
    failures = re.findall(r"(?m)^  (\S+)( \(required\))?\n((?:    .*\n)*)", table)
    return [
        f"the row '{row}' failed: {' '.join(_meaningful(details)).removeprefix('Error: ')}"
        for row, _, details in sorted(failures, key=lambda each: not each[1])
        if row not in ALWAYS_FAILING
    ]


def failure_summary(output: str) -> str:
    """Say why a harness did not start, cause first."""
    output = output.replace("\r\n", "\n") + "\n"
    failed = [line for table in _FAILED_PLUGINS.findall(output) for line in _failed_rows(table)]
    waiting = [row.split()[0] for table in _WAITING_PLUGINS.findall(output) for row in table.splitlines()]
    rest = _meaningful(_INACTIVE_ROWS.sub("", _WAITING_PLUGINS.sub("", _FAILED_PLUGINS.sub("", output))))
    rest = list(dict.fromkeys(line for line in rest if not re.match(r"dsh: startup failed: \d+ required", line)))
    # What plugins print on the way comes before the error.
    first_error = next((at for at, line in enumerate(rest) if re.match(r"dsh: |\w*[Ee]rror\b", line)), None)
    rest = rest[-_MAX_LINES:] if first_error is None else rest[first_error:]
    footer = [line for line in rest if line.startswith("Full diagnostics: ")]
    lines = [*failed, *(line for line in rest if line not in footer)][:_MAX_LINES]
    if waiting:
        lines.append(f"rows left waiting: {', '.join(waiting[:6])}{', ...' * (len(waiting) > 6)}")
    lines = [*lines, *footer] or _meaningful(output)[-_MAX_LINES:] or ["it ended without a word"]
    return "\n".join(mask_shapes(line)[:400] for line in lines)


def rows_named(summary: str) -> list[str]:
    """The words of a summary that may be the ids of the rows to blame, likeliest first."""
    return [*re.findall(r"the row '(.*?)' failed", summary), *reversed(re.findall(r"entry ([\w@/.-]+)", summary))]


def refusals(output: str) -> Iterator[Finding]:
    """The bundles and rows that a harness has left out, and booted without."""
    for name, reason in re.findall(r"(?m)^dsh: skipping profile bundle (\S+): (.*)", output):
        cause = f"the harness skips the bundle {name}: {reason}"
        yield Finding("bundle-skipped", name, cause, "reinstall it, or unlist it")
    for row, reason in re.findall(r'(?m)^dsh: disabling profile plugin row "(.*?)": (.*?)\. ', output):
        yield Finding("row-failed", row, f"the harness disables '{row}': {reason}", "use a compatible version", row=row)
