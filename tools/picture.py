"""Draws docs/run.svg from a real run: a change to a real harness in which three agents are at work."""

import os
import pty
import re
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from html import escape
from pathlib import Path
from subprocess import Popen

from support import CURRENT, ROOT
from support.live import Live
from support.site import DSHPLAY, Site

from dshplay import store
from dshplay.store import runtime

_COLOURS = {"31": "#ff7b72", "32": "#7ee787", "33": "#e3b341", "35": "#d2a8ff", "36": "#79c0ff"}
_LETTER, _LINE, _MARGIN = 7.9, 17, 16


def _at_a_terminal(site: Site, *words: str) -> list[str]:
    """Run a command, and return the lines that stay on the screen."""
    screen, terminal = pty.openpty()
    with Popen([DSHPLAY, *words], stdout=terminal, stderr=terminal, cwd=site.project, env=site.env) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # how Linux says that a terminal has closed
            while piece := os.read(screen, 4096):
                shown += piece
    assert process.returncode == 0, shown
    lines = (line.rpartition("\r\x1b[K")[2] for line in shown.decode().split("\r\n"))
    return [f"\x1b[36m$ dshplay {' '.join(words)}\x1b[0m", *lines]


def _playbook(live: Live, model: str) -> str:
    gateway = f"name: gateway, api: openai-completions, base_url: '{live.model.url}/v1', api_key: any-key"
    return f"""
- name: Agents
  hosts: localhost
  tasks:
    - dsh_runtime: {{version: {CURRENT}}}
    - dsh_provider: {{{gateway}, models: [{model}, team-small]}}
    - dsh_model: {{provider: gateway, model: {model}}}
    - dsh_service: {{manager: process, port: {live.port}, env: {{DSH_TELEMETRY_DISABLED: "1"}}}}
"""


def _scene(live: Live) -> list[str]:
    site = live.site
    site.env["DSHPLAY_STORE"] = str(store.root())
    site.write("site.yml", _playbook(live, "team-small").replace("team-small, ", ""))
    site.run("apply", "site.yml")
    live.log_in()
    for name in ("migrate", "review", "triage"):
        live.goal(name, {"seconds": 1})
    site.write("site.yml", _playbook(live, "team-large"))
    return [*_at_a_terminal(site, "apply", "site.yml"), *_at_a_terminal(site, "restart")][:-1]


def _spans(line: str) -> Iterator[str]:
    for code, text in re.findall(r"(?:\x1b\[(\d+)m)?([^\x1b]*)", line):
        yield f'<tspan fill="{_COLOURS[code]}">{escape(text)}</tspan>' if code in _COLOURS else escape(text)


def _svg(lines: list[str]) -> str:
    longest = max(len(re.sub(r"\x1b\[\d+m", "", line)) for line in lines)
    size = f'width="{longest * _LETTER + 2 * _MARGIN:.0f}" height="{len(lines) * _LINE + 2 * _MARGIN}"'
    font = 'font-family="ui-monospace, Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="13" fill="#e6edf3"'
    texts = [
        f'<text x="{_MARGIN}" y="{_MARGIN + 13 + number * _LINE}" xml:space="preserve">{"".join(_spans(line))}</text>'
        for number, line in enumerate(lines)
        if line
    ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>'
    return "\n".join([opening, f'<rect {size} rx="8" fill="#0d1117"/>', *texts, "</svg>\n"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as work:
        harnesses = {CURRENT: runtime.harness(CURRENT, print)}
        with closing(Live(Site(Path(work), harnesses))) as live:
            (ROOT / "docs/run.svg").write_text(_svg(_scene(live)), "utf-8")
