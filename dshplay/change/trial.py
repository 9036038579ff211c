"""Booting a copy of a staged home, to see what the real one would do. It runs real plugin code, and is no sandbox."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dshplay import resources, store
from dshplay.change.trial_home import TrialHome, without_secrets
from dshplay.errors import Position, Problem
from dshplay.harness.composition import Patch, Tree
from dshplay.harness.defects import DEFECTS
from dshplay.harness.layout import COMPANION_ROW, Layout
from dshplay.harness.syntax.values import Js, to_json_form
from dshplay.profile.checks.tree import SourceMap
from dshplay.profile.creation import ensure_profile
from dshplay.profile.repairs import repair
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import boot_wait
from dshplay.secrets import mask_shapes
from dshplay.service import environment
from dshplay.stage.context import RunContext
from dshplay.store.release import NO_TELEMETRY
from dshplay.system import disk, programs

# Long enough for a plugin that throws from its first timer.
_SETTLE_MS = 400
# Rows whose data may be kept outside the home, and the folder that each gets instead.
_DATA_ROOTS = {"session-persistence-jsonl": "sessions", "storage-json": "storages"}
# They wait for a task on the command line, or a client on standard input.
_RUNNERS = ("headless-startup", "headless-runner", "sdk-app-startup", "sdk-jsonrpc-server", "acp-app-startup", "acp")


def _isolation(tree: Tree) -> Iterator[Patch]:
    for row_id, folder in _DATA_ROOTS.items():
        if (row := tree.find(row_id)) and isinstance(config := row.values.get("config"), dict):
            yield {"id": row_id, "config": config | {"root": Js(f"dshHomePath('{folder}')")}}
    config = row.values.get("config") if (row := tree.find("webserver")) else None
    if isinstance(config, dict) and isinstance(config.get("port"), int | Js):
        yield {"id": "webserver", "config": config | {"port": 0}}
    yield from ({"id": row_id, "disabled": True} for row_id in (COMPANION_ROW, *_RUNNERS) if tree.find(row_id))


def failure_summary(output: str) -> str:
    """What the harness said, without stack frames and repeats."""
    lines = (
        line.rstrip() for line in output.splitlines() if not re.match(r"\s*(?:at |\.\.\. |\[cause\]|[}\]]|$)", line)
    )
    return mask_shapes("\n".join(line[:300] for line in list(dict.fromkeys(lines))[-12:]))


class Trial:
    def __init__(self, stage: Stage, session: Path | None = None) -> None:
        """`session` is the folder of a stored session, a copy of which must load."""
        self.stage, self.session = stage, session
        self.tree = stage.profile.tree()
        self.places = SourceMap(stage.document, Position(str(stage.layout.manifest)))

    @contextmanager
    def copy(self) -> Iterator[Layout]:
        with store.scratch() as directory:
            yield TrialHome(self.stage, directory).layout

    def run(self, copy: Layout, *arguments: str | Path) -> programs.Finished:
        service = self.stage.service()
        env = without_secrets(environment.inherited() | ({**service.inherited, **service.env} if service else {}))
        preload = f"--require {json.dumps(str(resources.COMPANION / 'ports.cjs'), ensure_ascii=False)}"
        env |= {"DSH_HOME": str(copy.home), "NODE_OPTIONS": f"{env.get('NODE_OPTIONS', '')} {preload}", **NO_TELEMETRY}
        argv = [self.stage.harness.release.executable, "--profile", copy.profile_name, *arguments]
        return programs.run(argv, env=env, inherit=False, cwd=copy.home, timeout=boot_wait(service))

    def _boot(self) -> tuple[list[dict[str, Any]] | None, str]:
        with self.copy() as copy:
            report, overlay = copy.home / "report.json", copy.home / "trial.json"
            if self.session:
                shutil.copytree(self.session, copy.home / self.session.relative_to(self.stage.layout.home))
            probe = {
                "id": "dshplay-trial",
                "name": str(resources.COMPANION / "trial.mjs"),
                "config": {"out": str(report), "settleMs": _SETTLE_MS, "session": self.session and self.session.name},
            }
            web = ["--no-open", "--port", "0"] if self.tree.find("web-startup") else []
            overlay.write_text(json.dumps([*_isolation(self.tree), {"insert": [probe]}], default=to_json_form))
            finished = self.run(copy, "--patch", overlay, *web)
            found = json.loads(report.read_bytes()) if report.exists() and not finished.rc else None
            return found, self.stage.secrets.mask(finished.stderr.replace(str(copy.home), str(self.stage.layout.home)))

    def problems(self, doing: str = "booting a trial copy") -> list[Problem]:
        """Apart from what the stock profile has too."""
        self.stage.context.progress(doing)
        manifest = Position(str(self.stage.layout.manifest))
        try:
            found, output = self._boot()
        except Problem as problem:
            return [
                Problem(
                    f"the trial boot failed: {problem.message}",
                    problem.fix,
                    problem.position or manifest,
                    "boot-failed",
                )
            ]
        if found is None:
            blamed = next(
                (
                    row
                    for name in reversed(re.findall(r"(?:entry |^ +)([\w@/.-]+)", output, re.M))
                    if (row := self.tree.find(name))
                ),
                None,
            )
            place = self.place_of(blamed.id) if blamed else manifest
            return [
                Problem(
                    f"the harness does not boot:\n{failure_summary(output)}",
                    "fix or disable the row that it names",
                    place,
                    "boot-failed",
                )
            ]
        problems = [
            Problem(
                f"the harness skips the bundle {name}: {reason}",
                "reinstall it, or unlist it",
                manifest,
                "bundle-skipped",
            )
            for name, reason in re.findall(r"(?m)^dsh: skipping profile bundle (\S+): (.*)", output)
        ]
        for row_id, reason in re.findall(r'(?m)^dsh: disabling profile plugin row "(.*?)": (.*?)\. ', output):
            problems.append(
                Problem(
                    f"the harness disables '{row_id}': {reason}",
                    "use a compatible version",
                    self.place_of(row_id),
                    "row-failed",
                )
            )
        return problems + self.row_problems(found)

    def row_problems(self, found: list[dict[str, Any]]) -> list[Problem]:
        unwell = [row for row in found if row["state"] in ("failed", "pending")]
        defects = DEFECTS.get(self.stage.harness.release.version) if self.stage.harness.release.packaged else None
        unwell = [row for row in unwell if not (defects and row["id"] in defects.failing_rows)]
        stock = self._stock_failures() if unwell else []
        return [
            Problem(
                self.stage.secrets.mask(mask_shapes(f"the row '{row['id']}' is {row['state']}: {row['reason'][:400]}")),
                "correct its config or its plugin, or disable it",
                self.place_of(row["id"]),
                f"row-{row['state']}",
            )
            for row in unwell
            if [row["id"], row["name"]] not in stock
        ]

    def place_of(self, row_id: Any, *path: str | int) -> Position:
        """The last file that a person can edit which says something of the row."""
        row = self.tree.find(row_id)
        layer, patch = (
            next(((layer, each) for layer, each in reversed(row.history()) if layer.path), (None, None))
            if row
            else (None, None)
        )
        return self.places.of(layer, patch, *path) if layer else Position(str(self.stage.layout.manifest))

    def _stock_failures(self) -> list[list[str]]:
        """The rows that fail with nothing but this profile's built-in bundles, as `office-to-pdf` does."""
        release = self.stage.harness.release
        bundles = [name for name in self.stage.profile.bundles() if name in release.template_bundles()]
        repaired = self.stage.exists(self.stage.layout.profile_state / "repairs")
        kept = release.directory / f"stock-{hashlib.sha256(repr((bundles, repaired)).encode()).hexdigest()[:12]}.json"
        if not kept.exists():
            with store.scratch() as directory:
                stock = Stage(Layout(directory), RunContext(release.executable))
                ensure_profile(stock)
                stock.profile.set_bundles(bundles)
                if repaired:
                    repair(stock, stock.profile)
                found, _ = Trial(stock)._boot()
            disk.write_state(
                kept,
                {"rows": [[row["id"], row["name"]] for row in found or () if row["state"] in ("failed", "pending")]},
            )
        rows: list[list[str]] = disk.read_state(kept)["rows"]
        return rows
