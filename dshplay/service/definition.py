"""Staging what a service consists of. The commit then makes the running processes follow."""

from __future__ import annotations

from typing import Any

from dshplay.errors import Problem
from dshplay.harness import rows
from dshplay.harness.layout import COMPANION_ROW
from dshplay.harness.syntax.values import same
from dshplay.language.arguments import BadArgument
from dshplay.profile.stage import Stage
from dshplay.secrets import mask_shapes
from dshplay.service import code, environment
from dshplay.service.keeper_client import Client
from dshplay.service.managers import systemd
from dshplay.service.managers.choice import MANAGERS, automatic, manager_for
from dshplay.service.managers.process import Spec, first_directory
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, processes


def set_companion_row(stage: Stage, wanted: bool) -> None:
    """For a harness whose command line is not ours. In the home's patch file, which plays seldom replace."""
    patches = stage.profile.patches("home")
    others = rows.without_rows(patches, lambda row_id: row_id == COMPANION_ROW)
    insert = {"insert": [code.companion_row(stage.layout)]} if wanted else None
    if insert and any(same(patch, insert) for patch in patches):
        return
    stage.profile.set_patches("home", [*others, insert] if insert else others)


def _left_behind(old: list[str], new: list[str]) -> str:
    """The options of a hand-started harness that the service will not have."""

    def options(argv: list[str]) -> list[str]:
        return [f"--{each}".strip() for each in f" {' '.join(argv).replace('=', ' ')}".split(" --")[1:]]

    return mask_shapes(" ".join(each for each in options(old) if each not in options(new)))


def _launch(stage: Stage, declared: dict[str, Any], old: Spec) -> Spec:
    layout, tree = stage.layout, stage.profile.tree()
    # What a hand-started harness was given, such as its API key, must go on working.
    by_hand = None if old or stage.rehearsal else next(iter(running_harnesses(layout)), None)
    if by_hand and (owner := systemd.unit_of(by_hand.pid)):
        fix = f"adopt it with `unit: {owner[0]}`" if owner[1] else "disable that system unit first"
        raise Problem(f"{owner[0]} already runs a harness on this home", fix)
    inherited = old.get("inherited") or (environment.taken_over(by_hand.env) if by_hand else environment.inherited())
    default_workdir = first_directory(old.get("default_workdir"), by_hand.cwd if by_hand else None)
    workdir = stage.path(str(declared.get("workdir", default_workdir)))
    if stage.stat(workdir).kind != "directory" and not stage.rehearsal:
        raise BadArgument("workdir", f"{workdir} is not a directory", "create it first")
    web = ["--no-open", "--port", str(declared.get("port", 3080))] if tree.find("web-startup") else []
    overlay = layout.state / "companion.json"
    if stage.write(overlay, content := code.overlay(layout), disk.PRIVATE, shown=False):
        stage.write(disk.spare(overlay), content, disk.PRIVATE, shown=False)
    argv = [
        str(stage.release.executable),
        "--profile",
        layout.profile_name,
        "--patch",
        str(overlay),
        *web,
        *declared.get("args", ()),
    ]
    stage.refuse_secrets(argv, "`env`, or dsh_credential")
    if by_hand and (left := _left_behind(processes.launch_arguments(by_hand), argv)):
        stage.warn(f"it was started by hand with `{left}`; to keep that, set `port` or `args`")
    return {
        "argv": argv,
        "env": declared.get("env", {}),
        "inherited": inherited,
        "workdir": str(workdir),
        "default_workdir": default_workdir,
    }


def _adopt(stage: Stage, unit: str | None) -> Spec:
    """A harness whose command line is not ours: a unit's, or without one the Desktop application's."""
    launch: Spec = {"argv": [], "env": {}, "inherited": {}, "workdir": ""}
    if unit is None:
        return launch
    facts = {"LoadState": "loaded"} if stage.rehearsal else systemd.show(unit, "LoadState", "MainPID")
    if facts.get("LoadState") != "loaded":
        raise BadArgument("unit", f"this user has no unit {unit}", "check `systemctl --user list-unit-files`")
    running = [] if stage.rehearsal else running_harnesses(stage.layout)
    main = int(facts.get("MainPID") or 0)
    if (main or running) and not any(main in (each.pid, *processes.ancestors(each.pid)) for each in running):
        raise BadArgument("unit", f"{unit} is not what runs the harness of {stage.layout.home}", "check `dsh_home`")
    return launch | {"inherited": environment.taken_over(running[0].env) if running else {}}


def _stage_files(stage: Stage, spec: Spec, old: Spec) -> None:
    wanted = manager_for(stage.layout, spec).files() if spec else {}
    for path in manager_for(stage.layout, old).files().keys() - wanted.keys() if old else ():
        stage.remove(path, shown=False)
    for path, content in wanted.items():
        if content is None:
            stage.remove(path)
            continue
        stage.mkdir(path.parent, shown=False)
        if isinstance(content, str):
            stage.symlink(path, content)
        else:
            stage.write(path, content, disk.PRIVATE if path.is_relative_to(stage.layout.state) else 0o644)


def _choose_manager(stage: Stage, declared: dict[str, Any], old: Spec) -> str:
    kept = "systemd" if "unit" in declared else old.get("manager")
    manager: str = declared.get("manager") or kept or automatic(stage.layout)
    if not (stage.rehearsal or MANAGERS[manager].is_available()):
        raise BadArgument("manager", f"this host has no {manager} for this user", "use `manager: auto`")
    if old and (old["manager"] == "desktop") != (manager == "desktop"):
        raise BadArgument("manager", f"this home's service is under {old['manager']}", "remove it with `state: absent`")
    if stage.layout.is_desktop and manager != "desktop":
        raise BadArgument("manager", "only the Desktop application can boot this profile", "use `manager: desktop`")
    if manager == "desktop":
        for name in declared.keys() - {"manager", "state", "boot_timeout"}:
            raise BadArgument(name, f"the Desktop application decides `{name}` itself", "leave it out")
        if declared.get("state") == "stopped":
            raise BadArgument("state", "only a person can stop the Desktop application", "leave `state` out")
    if manager == "process" and declared.get("enabled"):
        stage.warn("without a service manager, nothing starts the harness after a reboot")
    return manager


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
    unit, manager = declared.get("unit"), _choose_manager(stage, declared, old)
    adopted = bool(unit) or manager == "desktop"
    release = stage.find_release() if manager == "desktop" else stage.release
    if manager != "desktop":
        stage.profile.ensure()
    stage.mkdir(layout.state, 0o700, shown=False)
    running, keeper = state != "stopped", code.keeper_command(layout)
    launch = _adopt(stage, unit) if adopted else _launch(stage, declared, {} if old.get("adopted") else old)
    spec = launch | {
        "declared": {key: value for key, value in declared.items() if value != "restarted" or key != "state"},
        "profile": layout.profile_name,
        "executable": release and str(release.executable),
        "manager": manager,
        "unit": unit or (systemd.unit_name(layout, "harness") if manager == "systemd" else None),
        "adopted": adopted,
        "enabled": declared.get("enabled", running),
        "running": running,
        "keeper": keeper,
        "keeper_env": old.get("keeper_env") or environment.for_keeper(),
        "revive": None if manager == "systemd" else [*keeper, "revive"],
    }
    if adopted or old.get("adopted"):
        set_companion_row(stage, adopted)
    if stage.write_state(layout.service, spec):
        stage.note(f"{'update' if old else 'create'} the service, under {manager}")
    if release and stage.profile.exists():
        stage.profile.repair()
    _stage_files(stage, spec, old)
    if not stage.rehearsal:
        _request(stage, spec, old, state)


def _request(stage: Stage, spec: Spec, old: Spec, state: str) -> None:
    is_running = spec["manager"] == "desktop" or bool(old and manager_for(stage.layout, old).pid())
    if is_running != spec["running"] or state == "restarted":
        stage.note({"started": "start", "stopped": "stop", "restarted": "restart"}[state] + " the harness")
        stage.requests |= {"running": spec["running"]} | ({"restart": "dsh_service"} if state == "restarted" else {})
    elif spec["running"] and old:
        keeper = Client.connect(stage.layout)
        if keeper:
            keeper.close()
        if not keeper or not manager_for(stage.layout, spec).is_intact():
            stage.note("keep the keeper running")
            stage.requests["refresh"] = True


def _remove(stage: Stage, old: Spec) -> None:
    if not old:
        return
    if old["adopted"]:
        set_companion_row(stage, False)
    _stage_files(stage, {}, old)
    for path in (stage.layout.service, stage.layout.policy, stage.layout.state / "companion.json"):
        stage.remove(path, shown=False)
        stage.remove(disk.spare(path), shown=False)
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
        _stage_files(stage, spec, old)
