"""A run as people read it, in Ansible's manner. Colour and the ticking clock appear only at a terminal."""

import json
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from dshplay.cli.effect import effect_line

if TYPE_CHECKING:
    from dshplay.fleet.rollout import Progress, Tally

_COLOURS = {"ok": "green", "changed": "yellow", "skipped": "cyan", "failed": "red", "ignored": "magenta"}
_LABELS = {"skipped": "skipping", "failed": "fatal"}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def paint(text: str, colour: str | None) -> str:
    return text if colour is None or os.environ.get("NO_COLOR") else click.style(text, fg=colour)


def painted_diff(diff: str) -> Iterator[str]:
    for line in diff.split("\n"):
        yield paint(line, _DIFF_COLOURS.get(line[:1]))


class Display:
    """Prints a run's events. With `quiet`, only progress and warnings are shown, and on stderr."""

    def __init__(self, quiet: bool = False) -> None:
        self.quiet = quiet
        self._stream = sys.stderr if quiet else sys.stdout
        self._live = self._stream.isatty()
        self._lock = threading.RLock()
        self._waiting: dict[str, tuple[str, float]] = {}
        self._progress: Progress | None = None
        self._ticker: threading.Thread | None = None
        self._heading = ""
        self._titles: dict[str, str] = {}

    def say(self, *lines: str) -> None:
        with self._lock:
            click.echo(("\r\x1b[K" if self._ticker else "") + "\n".join(lines), self._stream)
            if self._progress:
                self._draw()

    def _banner(self, title: str) -> None:
        if title != self._heading and not self.quiet:
            self._heading = title
            self.say("", f"{title} ".ljust(79, "*"))

    def _tick(self) -> None:
        while True:
            time.sleep(0.5)
            with self._lock:
                self._draw()

    def _draw(self) -> None:
        """Write the live line: how far the rollout is, and what has been waited for longest."""
        parts = [_progress_text(self._progress)] if self._progress else []
        if self._waiting:
            host, (text, since) = next(iter(self._waiting.items()))
            more = f" (+{len(self._waiting) - 1} hosts)" if len(self._waiting) > 1 else ""
            parts.append(f"{time.monotonic() - since:4.0f} s  [{host}] {text}{more}")
        if parts:
            width = os.get_terminal_size(self._stream.fileno()).columns or 80
            click.echo(f"\r\x1b[K{' |'.join(parts)[: width - 1]}", self._stream, nl=False)

    def advance(self, progress: Progress | None) -> None:
        """Follow a rollout, if it has several hosts."""
        with self._lock:
            self._progress = progress if self._live and progress and progress.hosts > 1 else None
            if self._progress:
                self._start_ticking()

    def rest(self) -> None:
        with self._lock:
            self._waiting.clear()
            self._progress = None
            if self._ticker:
                click.echo("\r\x1b[K", self._stream, nl=False)

    def play(self, name: str, hosts: list[str]) -> None:
        self._heading = ""
        self._banner(f"PLAY [{name}]")

    def event(self, host: str, event: dict[str, Any]) -> None:
        kind = event["event"]
        with self._lock:
            self._waiting.pop(host, None)
            if kind == "start":
                self._titles[host] = f"{'RUNNING HANDLER' if event['handler'] else 'TASK'} [{event['name']}]"
                self._wait(host, event["name"])
            elif kind == "progress":
                self._banner(self._titles.get(host) or "COMMIT")
                self.say(f"... [{host}] {event['text']}")
                self._wait(host, event["text"])
            elif kind == "task":
                self._task(host, event)
            elif kind == "rescued":
                if not self.quiet:
                    self.say(paint(f"...rescuing [{host}]", "cyan"))
            elif kind == "warning":
                self.say(paint(f"warning: [{host}] {event['text']}", "magenta"))
            else:
                self.say(paint(f"fatal: [{host}]: {kind.upper()}! {event['text']}", "red"))

    def _wait(self, host: str, text: str) -> None:
        if self._live:
            self._waiting[host] = text, time.monotonic()
            self._start_ticking()

    def _start_ticking(self) -> None:
        if self._ticker is None:
            self._ticker = threading.Thread(target=self._tick, daemon=True)
            self._ticker.start()

    def _task(self, host: str, event: dict[str, Any]) -> None:
        title = self._titles.pop(host, None)
        if self.quiet:
            return
        self._banner(title if title and event["name"] in title else event["name"].upper())
        lines: list[str] = []
        for result in event["results"] or [{"status": "skipped"}]:
            status = result["status"]
            lines += painted_diff(result["diff"]) if result.get("diff") else ()
            line = f"{_LABELS.get(status, status)}: [{host}]" + (": FAILED!" if status == "failed" else "")
            line += f" => (item={_text(result['item'])})" if "item" in result else ""
            line += f" => {_text(result['msg'], 2)}" if "msg" in result else ""
            lines.append(paint(line, _COLOURS[status]))
            lines += [f"  {key}: {result[key]}" for key in ("stdout", "stderr") if result.get(key)]
            lines += [paint(f"warning: [{host}] {text}", "magenta") for text in result.get("warnings", ())]
        self.say(*lines, *([paint("...ignoring", "cyan")] if event["status"] == "ignored" else []))

    def recap(self, tallies: dict[str, Tally], check: bool) -> None:
        self.rest()
        self._banner("PLAY RECAP (check mode: nothing was changed)" if check else "PLAY RECAP")
        width = max(map(len, tallies), default=0)
        for host, tally in tallies.items():
            counts = {
                name: int(getattr(tally, name))
                for name in ("ok", "changed", "unreachable", "failed", "skipped", "ignored")
            }
            cells = [
                paint(f"{name}={count:<4}", _COLOURS.get(name, "red") if count else None)
                for name, count in counts.items()
            ]
            outcome = "" if tally.outcome in ("ok", "changed") else tally.outcome
            self.say(f"{host:<{width}} : {' '.join(cells)} {outcome}".rstrip())
            for effect in tally.harness:
                self.say(f"  {effect_line(effect)}")
            for each in tally.leftovers:
                self.say(paint(f"  {leftover_line(each)}", "magenta"))


def _progress_text(progress: Progress) -> str:
    parts = [f"batch {progress.batch} of {progress.batches}"] if progress.batches > 1 else []
    parts.append(f"{len(progress.done)} of {progress.hosts} hosts done")
    if progress.failed:
        parts.append(f"{len(progress.failed)} failed")
    if progress.is_soaking:
        parts.append("soaking")
    return ", ".join(parts)


def leftover_line(leftover: dict[str, Any]) -> str:
    from dshplay.change.undo.changes import Leftover  # start-up cost

    return str(Leftover(**leftover))


def _text(value: Any, indent: int | None = None) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=indent, ensure_ascii=False, default=repr)
