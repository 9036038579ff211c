"""Staging what a service consists of. The commit then makes the running processes follow."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.harness import rows
from dshplay.harness.layout import COMPANION_ROW, Layout
from dshplay.harness.syntax.values import same
from dshplay.host import disk, environment, processes
from dshplay.host.arguments import BadArgument
from dshplay.host.service import code, systemd
from dshplay.host.service.process import ProcessManager, Spec
from dshplay.host.stage import Stage
from dshplay.keeper.client import Client


def manager_for(layout: Layout, spec: Spec) -> ProcessManager:
    return (systemd.SystemdManager if spec["manager"] == "systemd" else ProcessManager)(layout, spec)


def set_companion_row(stage: Stage, wanted: bool) -> None:
    """For a harness whose command line is not ours. In the home's patch file, which plays seldom replace."""
    patches = stage.profile.patches("home")
    others = rows.without_rows(patches, lambda row_id: row_id == COMPANION_ROW)
    insert = {"insert": [code.companion_row(stage.layout)]} if wanted else None
    if insert and any(same(patch, insert) for patch in patches):
        return
    stage.profile.set_patches("home", [*others, insert] if insert else others)


def _launch(stage: Stage, declared: dict[str, Any], old: Spec) -> Spec:
    layout, tree = stage.layout, stage.profile.tree()
    # What a hand-started harness was given, such as its API key, must go on working.
    by_hand = None if old or stage.rehearsal else next(iter(processes.harnesses_of(layout.home)), None)
    if by_hand and (owner := systemd.unit_of(by_hand.pid)):
        fix = f"adopt it with `unit: {owner[0]}`" if owner[1] else "disable that system unit first"
        raise Problem(f"{owner[0]} already runs a harness on this home", fix)
    inherited = old.get("inherited") or (environment.taken_over(by_hand.env) if by_hand else environment.inherited())
    default_workdir = old.get("default_workdir") or (by_hand.cwd if by_hand else str(Path.home()))
    workdir = stage.path(str(declared.get("workdir", default_workdir)))
    if stage.stat(workdir).kind != "directory" and not stage.rehearsal:
        raise BadArgument("workdir", f"{workdir} is not a directory", "create it first")
    web = ["--no-open", "--port", str(declared.get("port", 3080))] if tree.find("web-startup") else []
    overlay = layout.state / "companion.json"
    stage.write(overlay, code.overlay(layout), disk.PRIVATE, shown=False)
    argv = [
        str(stage.release.executable),
        "--profile",
        layout.profile_name,
        "--patch",
        str(overlay),
        *web,
        *declared.get("args", ()),
    ]
    return {
        "argv": argv,
        "env": declared.get("env", {}),
        "inherited": inherited,
        "workdir": str(workdir),
        "default_workdir": default_workdir,
    }


def _adopt(stage: Stage, unit: str) -> Spec:
    facts = {"LoadState": "loaded"} if stage.rehearsal else systemd.show(unit, "LoadState", "MainPID")
    if facts.get("LoadState") != "loaded":
        raise BadArgument("unit", f"this user has no unit {unit}", "check `systemctl --user list-unit-files`")
    running = [] if stage.rehearsal else processes.harnesses_of(stage.layout.home)
    main = int(facts.get("MainPID") or 0)
    if (main or running) and not any(main in (each.pid, *processes.ancestors(each.pid)) for each in running):
        raise BadArgument("unit", f"{unit} is not what runs the harness of {stage.layout.home}", "check `dsh_home`")
    return {
        "argv": [],
        "env": {},
        "inherited": environment.taken_over(running[0].env) if running else {},
        "workdir": "",
    }


def _stage_units(stage: Stage, spec: Spec, old: Spec) -> None:
    wanted = systemd.unit_files(stage.layout, spec, spec["keeper_env"]) if spec.get("manager") == "systemd" else {}
    stale = systemd.unit_files(stage.layout, old, {}).keys() - wanted.keys() if old.get("manager") == "systemd" else ()
    wants = systemd.unit_directory() / "default.target.wants"
    for path in stale:
        stage.remove(path, shown=False)
        stage.remove(wants / path.name, shown=False)
    for path, content in wanted.items():
        stage.mkdir(path.parent, shown=False)
        stage.write(path, content, disk.PRIVATE if path.suffix == ".env" else 0o644)
    # An adopted unit is its user's to enable. The keeper always is, to be there whenever the harness is.
    for path in (each for each in wanted if each.suffix == ".service"):
        if spec["enabled"] or path.name != spec["unit"]:
            stage.mkdir(wants, shown=False)
            stage.symlink(wants / path.name, str(path))
        else:
            stage.remove(wants / path.name)


def define(stage: Stage, declared: dict[str, Any]) -> None:
    """`declared` holds the arguments of dsh_service that differ from their defaults."""
    layout, state = stage.layout, declared.get("state", "started")
    old = stage.read_state(layout.service)
    if old and old["profile"] != layout.profile_name:
        message = f"this home's service boots the profile '{old['profile']}', and two harnesses cannot share a home"
        raise Problem(message, "remove it first with `state: absent` in that profile, or use another `dsh_home`")
    if state == "absent":
        _remove(stage, old)
        return
    stage.profile.ensure()
    stage.profile.repair()
    stage.mkdir(layout.state, 0o700, shown=False)
    unit, manager = declared.get("unit"), declared.get("manager")
    manager = (
        manager or ("systemd" if unit else old.get("manager")) or ("systemd" if systemd.is_available() else "process")
    )
    if manager == "systemd" and not (stage.rehearsal or systemd.is_available()):
        raise BadArgument("manager", "this host does not run systemd for this user", "use `manager: process`")
    if manager == "process" and declared.get("enabled"):
        stage.warn("without a service manager, nothing starts the harness after a reboot")
    running, keeper = state != "stopped", code.keeper_command(layout)
    spec = (_adopt(stage, unit) if unit else _launch(stage, declared, {} if old.get("adopted") else old)) | {
        "declared": {key: value for key, value in declared.items() if value != "restarted" or key != "state"},
        "profile": layout.profile_name,
        "executable": str(stage.release.executable),
        "manager": manager,
        "unit": unit or (systemd.unit_name(layout, "harness") if manager == "systemd" else None),
        "adopted": bool(unit),
        "enabled": declared.get("enabled", running),
        "running": running,
        "keeper": keeper,
        "keeper_env": old.get("keeper_env") or environment.for_keeper(),
        "revive": keeper if manager == "process" else None,
    }
    if unit or old.get("adopted"):
        set_companion_row(stage, bool(unit))
    if stage.write_state(layout.service, spec):
        stage.note(f"{'update' if old else 'create'} the service, under {manager}")
    _stage_units(stage, spec, old)
    if not stage.rehearsal:
        _request(stage, spec, old, state)


def _request(stage: Stage, spec: Spec, old: Spec, state: str) -> None:
    is_running = bool(old and manager_for(stage.layout, old).pid())
    if is_running != spec["running"] or state == "restarted":
        stage.note({"started": "start", "stopped": "stop", "restarted": "restart"}[state] + " the harness")
        stage.requests |= {"running": spec["running"]} | ({"restart": "dsh_service"} if state == "restarted" else {})
    elif spec["running"] and old:
        keeper = Client.connect(stage.layout)
        if keeper:
            keeper.close()
        if not keeper or (spec["manager"] == "systemd" and not systemd.lingers()):
            stage.note("keep the keeper running")
            stage.requests["refresh"] = True


def _remove(stage: Stage, old: Spec) -> None:
    if not old:
        return
    if old["adopted"]:
        set_companion_row(stage, False)
    _stage_units(stage, {}, old)
    for path in (stage.layout.service, stage.layout.policy, stage.layout.state / "companion.json"):
        stage.remove(path, shown=False)
    stage.note("remove the service")


def follow_runtime(stage: Stage) -> None:
    """A service starts the home's pinned harness, also when its own task is in another playbook."""
    old = stage.read_state(stage.layout.service)
    if old and not old["adopted"] and old["executable"] != str(stage.release.executable):
        spec = old | {
            "executable": str(stage.release.executable),
            "argv": [str(stage.release.executable), *old["argv"][1:]],
        }
        stage.write_state(stage.layout.service, spec)
        _stage_units(stage, spec, old)
