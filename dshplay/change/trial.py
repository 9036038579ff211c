"""Booting a copy of a staged home, to see what the real one would do. It runs real plugin code, and is no sandbox."""

from __future__ import annotations

import hashlib
import json
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dshplay import resources, store
from dshplay.change.finding_places import as_problem, place_of
from dshplay.change.trial_data import StoredData, isolated_config
from dshplay.change.trial_home import TrialHome, without_secrets
from dshplay.errors import Position, Problem
from dshplay.harness import boot_output
from dshplay.harness.composition import Patch
from dshplay.harness.findings import Baseline, Finding, Harm
from dshplay.harness.health import Facts, diagnose
from dshplay.harness.layout import COMPANION_ROW, Layout
from dshplay.harness.syntax.values import Js, to_json_form
from dshplay.profile.creation import ensure_profile
from dshplay.profile.repairs import repair
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import boot_wait
from dshplay.service import environment, launch
from dshplay.stage.context import RunContext
from dshplay.store.release import NO_TELEMETRY
from dshplay.system import disk, programs

# Long enough for a plugin that throws from its first timer.
_SETTLE = 0.4
# These keep the copy off the real ports and files.
_PRELOADS = (resources.COMPANION / "ports.cjs", resources.COMPANION / "shadow.cjs")
# They wait for a task on the command line, or a client on standard input.
_RUNNERS = ("headless-startup", "headless-runner", "sdk-app-startup", "sdk-jsonrpc-server", "acp-app-startup", "acp")
_KEY_FAULTS = ("MISSING_CREDENTIAL", "INVALID_CREDENTIAL")  # which a placeholder shows as the real key would


def arguments_for_copy(arguments: Sequence[str], workdir: str) -> list[str]:
    """The service's `args`, for a process that has to leave it its port, and runs in another directory."""
    adapted: list[str] = []
    for argument in arguments:
        option, equals, value = argument.partition("=") if argument.startswith("-") else ("", "", argument)
        if value.isdigit() and "--port" in (option, *adapted[-1:]):
            value = "0"
        elif value and workdir and Path(workdir, value).is_file():
            value = str(Path(workdir, value))
        adapted.append(option + equals + value)
    return adapted


class Trial:
    def __init__(self, stage: Stage, session: Path | None = None, watch: float = 0) -> None:
        """`session` is the folder of a stored session that must load. The copy must stay up for `watch` seconds."""
        self.stage, self.session, self._watch = stage, session, max(watch, _SETTLE)
        self.tree = stage.profile.tree()
        self.open_errors: dict[str, Facts] = {}  # after the boot: by preset, what kept a session from opening

    @contextmanager
    def copy(self) -> Iterator[Layout]:
        with store.scratch() as directory:
            yield TrialHome(self.stage, directory).layout

    def run(self, copy: Layout, *arguments: str | Path, cwd: Path | None = None) -> programs.Finished:
        service = self.stage.service()
        env = without_secrets(environment.inherited() | ({**service.inherited, **service.env} if service else {}))
        preload = " ".join(f"--require {json.dumps(str(each), ensure_ascii=False)}" for each in _PRELOADS)
        env |= {"DSH_HOME": str(copy.home), "NODE_OPTIONS": f"{env.get('NODE_OPTIONS', '')} {preload}", **NO_TELEMETRY}
        argv = [self.stage.harness.release.executable, "--profile", copy.profile_name, *arguments]
        return programs.run(
            argv, env=env, inherit=False, cwd=cwd or copy.home, timeout=boot_wait(service) + int(self._watch)
        )

    def place_of(self, row_id: Any, *path: str | int) -> Position:
        return place_of(self.stage, row_id, *path)

    def problems(self) -> list[Problem]:
        """Boot the copy for `validate`."""
        self.stage.context.progress("booting a trial copy")
        # Whoever starts a harness by hand may have its key in their shell.
        knows_keys = self.stage.service() is not None
        found = (each for each in self.findings() if knows_keys or each.rule != "missing-credential")
        return [as_problem(self.stage, each) for each in found]

    def findings(self) -> list[Finding]:
        """As `all_findings`, without the rows that fail in the stock profile too."""
        return without_stock_failures(self.stage, self.all_findings())

    def all_findings(self) -> list[Finding]:
        """Boot the copy, and find what is wrong with it."""
        try:
            facts, output = self._boot()
        except Problem as problem:
            return [
                Finding(
                    "boot-failed", "boot", f"the trial boot failed: {problem.message}", problem.fix, Harm.STOPS_WORK
                )
            ]
        if facts is None:
            summary = boot_output.failure_summary(re.sub(r"(?m)^Full diagnostics: .*", "", output))
            blamed = next(filter(self.tree.find, boot_output.rows_named(summary)), None)
            fix = "correct what it names; `dshplay rescue` finds a plugin that is to blame"
            return [
                Finding("boot-failed", "boot", f"the harness does not boot:\n{summary}", fix, Harm.STOPS_WORK, blamed)
            ]
        model = facts.get("model")
        if model and model["keyError"] and model["keyError"]["code"] not in _KEY_FAULTS:
            model["keyError"] = None  # a copy is signed in nowhere
        presets = facts["presets"]["list"] if facts["presets"] else ()
        self.open_errors = {each["id"]: each["openError"] for each in presets if each["openError"]}
        found = [*boot_output.refusals(output), *diagnose(facts)]
        return [*found, *self._left_out(facts, {each.subject for each in found})]

    def _left_out(self, facts: Facts, explained: set[str]) -> Iterator[Finding]:
        """Find rows of the user's that the harness has dropped, as newer ones do with a mere warning."""
        loaded = {row["id"] for row in facts["rows"] or ()} | explained
        for row in self.tree.roots if facts["rows"] else ():
            is_users = any(layer.kind != "bundle" for layer, _ in row.history())
            if is_users and isinstance(row.id, str) and row.id not in loaded:
                cause, fix = f"the harness leaves out the row '{row.id}'", "check its `disabled`, `group` and `config`"
                yield Finding("row-failed", row.id, cause, fix, row=row.id)

    def _isolation(self, home: TrialHome) -> Iterator[Patch]:
        """The patches that keep the copy away from the real data, port and keeper."""
        for row in self.tree.by_id.values():
            is_stock = not any(layer.path for layer, _ in row.history())
            if not is_stock and not row.replaced and (config := isolated_config(row, home.stand_in)):
                yield {"id": row.id, "config": config}
        config = server.values.get("config") if (server := self.tree.find("webserver")) else None
        if isinstance(config, dict) and isinstance(config.get("port"), int | Js):
            yield {"id": "webserver", "config": config | {"port": 0}}
        yield from ({"id": each, "disabled": True} for each in (COMPANION_ROW, *_RUNNERS) if self.tree.find(each))

    def _boot(self) -> tuple[Facts | None, str]:
        """Return the health check's facts, if the copy came up, and what it printed. Both name the real paths."""
        stage, service = self.stage, self.stage.service()
        workdir = service.workdir if service else ""
        with store.scratch() as directory:
            home, data = TrialHome(stage, directory), StoredData.of(stage.layout, self.tree)
            if stage.stat(stage.layout.home).kind == "directory":
                home.add_stored_data(data)
            if self.session:
                copy = directory / "sessions" / self.session.parent.name / self.session.name
                shutil.copytree(self.session, copy, dirs_exist_ok=True)
            report, overlay = directory / "report.json", directory / "trial.json"
            config = {
                "out": str(report),
                "settleMs": self._watch * 1000,
                "session": self.session and self.session.name,
                "workdir": workdir or str(Path.home()),
            }
            probe = {"id": "dshplay-trial", "name": str(resources.COMPANION / "trial.mjs"), "config": config}
            overlay.write_text(json.dumps([*self._isolation(home), {"insert": [probe]}], default=to_json_form))
            web = ["--no-open", "--port", "0"] if self.tree.find("web-startup") else []
            own = arguments_for_copy(service.declared.get("args", ()), workdir) if service else []
            web += launch.address_options(stage, service.declared) if service and web else []
            finished = self.run(home.layout, "--patch", overlay, *web, *own, cwd=home.workdir)

            originals = {copy: place for place, copy in home.stand_ins.items()}
            originals |= {directory / "sessions": data.sessions, directory: stage.layout.home}
            facts = json.loads(report.read_bytes()) if report.exists() and not finished.rc else None
            return _with_paths(facts, originals), stage.secrets.mask(_with_paths(finished.stderr, originals))


def _with_paths(value: Any, originals: dict[Path, Path]) -> Any:
    if isinstance(value, dict):
        return {key: _with_paths(each, originals) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_paths(each, originals) for each in value]
    if isinstance(value, str):
        for copy, original in originals.items():
            value = value.replace(str(copy), str(original))
    return value


def without_stock_failures(stage: Stage, findings: list[Finding]) -> list[Finding]:
    """Leave out the rows that fail in this release whatever the home holds, unless no session can start for it."""
    minor_rows = [each for each in findings if each.rule.startswith("row-") and each.harm is Harm.MINOR]
    if not minor_rows or not stage.harness.find():
        return findings
    stock = stock_faults(stage)
    return [each for each in findings if not (each in minor_rows and each.key in stock)]


def stock_faults(stage: Stage) -> Baseline:
    """Find what is wrong with nothing but this profile's built-in bundles. That takes one boot for each release."""
    release = stage.harness.release
    bundles = [name for name in stage.profile.bundles() if name in release.template_bundles()]
    repaired = stage.exists(stage.layout.profile_state / "repairs")
    kept = release.directory / f"faults-{hashlib.sha256(repr((bundles, repaired)).encode()).hexdigest()[:12]}.json"
    if not kept.exists():
        with store.scratch() as directory:
            stock = Stage(Layout(directory), RunContext(release.executable))
            ensure_profile(stock)
            stock.profile.set_bundles(bundles)
            if repaired:
                repair(stock, stock.profile)
            found = Trial(stock).all_findings()
        disk.write_state(kept, {"faults": [(*each.key, each.harm) for each in found]})
    return {(rule, subject): Harm(harm) for rule, subject, harm in disk.read_state(kept)["faults"]}
