"""Staging what a service consists of. The commit then makes the running processes follow."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.language.arguments import BadArgument
from dshplay.profile.creation import ensure_profile
from dshplay.profile.installer import Installer
from dshplay.profile.repairs import repair
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import refuse_secrets
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.secrets import mask_shapes
from dshplay.service import code, environment
from dshplay.service.companion_row import set_companion_row
from dshplay.service.keeper_client import Client
from dshplay.service.managers import systemd
from dshplay.service.managers.choice import MANAGERS, automatic, manager_for
from dshplay.service.managers.process import first_directory
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, processes


def _left_behind(old: list[str], new: list[str]) -> str:
    """The options of a hand-started harness that the service will not have."""

    def options(argv: list[str]) -> list[str]:
        return [f"--{each}".strip() for each in f" {' '.join(argv).replace('=', ' ')}".split(" --")[1:]]

    return mask_shapes(" ".join(each for each in options(old) if each not in options(new)))


def _launch(stage: Stage, declared: dict[str, Any], old: ServiceSpec | None) -> ServiceSpec:
    layout, tree = stage.layout, stage.profile.tree()
    # What a hand-started harness was given, such as its API key, must go on working.
    by_hand = None if old or stage.context.rehearsal else next(iter(running_harnesses(layout)), None)
    if by_hand and (owner := systemd.unit_of(by_hand.pid)):
        fix = f"adopt it with `unit: {owner[0]}`" if owner[1] else "disable that system unit first"
        raise Problem(f"{owner[0]} already runs a harness on this home", fix)
    inherited = (old and old.inherited) or (environment.taken_over(by_hand.env) if by_hand else environment.inherited())
    default_workdir = first_directory(old.default_workdir if old else None, by_hand.cwd if by_hand else None)
    workdir = Path(declared.get("workdir", default_workdir))
    if stage.stat(workdir).kind != "directory" and not stage.context.rehearsal:
        raise BadArgument("workdir", f"{workdir} is not a directory", "create it first")
    web = ["--no-open", "--port", str(declared.get("port", 3080))] if tree.find("web-startup") else []
    overlay = layout.state / "companion.json"
    if stage.write(overlay, content := code.overlay(layout), disk.PRIVATE, shown=False):
        stage.write(disk.spare(overlay), content, disk.PRIVATE, shown=False)
    argv = [
        str(stage.harness.release.executable),
        "--profile",
        layout.profile_name,
        "--patch",
        str(overlay),
        *web,
        *declared.get("args", ()),
    ]
    refuse_secrets(stage, argv, "`env`, or dsh_credential")
    if by_hand and (left := _left_behind(processes.launch_arguments(by_hand), argv)):
        stage.warn(f"it was started by hand with `{left}`; to keep that, set `port` or `args`")
    return ServiceSpec(
        argv=argv,
        env=declared.get("env", {}),
        inherited=inherited,
        workdir=str(workdir),
        default_workdir=default_workdir,
    )


def _adopt(stage: Stage, unit: str | None) -> ServiceSpec:
    """A harness whose command line is not ours: a unit's, or without one the Desktop application's."""
    launch = ServiceSpec()
    if unit is None:
        return launch
    facts = {"LoadState": "loaded"} if stage.context.rehearsal else systemd.show(unit, "LoadState", "MainPID")
    if facts.get("LoadState") != "loaded":
        raise BadArgument("unit", f"this user has no unit {unit}", "check `systemctl --user list-unit-files`")
    running = [] if stage.context.rehearsal else running_harnesses(stage.layout)
    main = int(facts.get("MainPID") or 0)
    if (main or running) and not any(processes.descends_from(each.pid, main) for each in running):
        raise BadArgument("unit", f"{unit} is not what runs the harness of {stage.layout.home}", "check `dsh_home`")
    return launch._replace(inherited=environment.taken_over(running[0].env) if running else {})


def _stage_files(stage: Stage, spec: ServiceSpec | None, old: ServiceSpec | None) -> None:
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


def _choose_manager(stage: Stage, declared: dict[str, Any], old: ServiceSpec | None) -> str:
    kept = "systemd" if "unit" in declared else old and old.manager
    manager: str = declared.get("manager") or kept or automatic(stage.layout)
    if not (stage.context.rehearsal or MANAGERS[manager].is_available()):
        raise BadArgument("manager", f"this host has no {manager} for this user", "use `manager: auto`")
    if old and old.is_desktop != (manager == "desktop"):
        raise BadArgument("manager", f"this home's service is under {old.manager}", "remove it with `state: absent`")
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
    old = stage.service()
    if old and old.profile != layout.profile_name:
        message = f"this home's service boots the profile '{old.profile}', and two harnesses cannot share a home"
        raise Problem(message, "remove it first with `state: absent` in that profile, or use another `dsh_home`")
    if state == "absent":
        _remove(stage, old)
        return
    unit, manager = declared.get("unit"), _choose_manager(stage, declared, old)
    adopted = bool(unit) or manager == "desktop"
    release = stage.harness.find() if manager == "desktop" else stage.harness.release
    if manager != "desktop":
        ensure_profile(stage)
    stage.mkdir(layout.state, 0o700, shown=False)
    running, keeper = state != "stopped", code.keeper_command(layout)
    launch = _adopt(stage, unit) if adopted else _launch(stage, declared, None if old and old.adopted else old)
    spec = launch._replace(
        declared={key: value for key, value in declared.items() if value != "restarted" or key != "state"},
        profile=layout.profile_name,
        executable=str(release.executable) if release else None,
        manager=manager,
        unit=unit or (systemd.unit_name(layout, "harness") if manager == "systemd" else None),
        adopted=adopted,
        enabled=declared.get("enabled", running),
        running=running,
        keeper=keeper,
        keeper_env=(old and old.keeper_env) or environment.for_keeper(),
        revive=None if manager == "systemd" else [*keeper, "revive"],
    )
    if adopted or (old and old.adopted):
        set_companion_row(stage, adopted)
    if stage.write_state(layout.service, spec.stored()):
        stage.note(f"{'update' if old else 'create'} the service, under {manager}")
    if release and stage.profile.exists():
        repair(stage, stage.profile)
    _stage_files(stage, spec, old)
    if not stage.context.rehearsal:
        _request(stage, spec, old, state)


def _request(stage: Stage, spec: ServiceSpec, old: ServiceSpec | None, state: str) -> None:
    is_running = spec.is_desktop or bool(old and manager_for(stage.layout, old).pid())
    if is_running != spec.running or state == "restarted":
        stage.note({"started": "start", "stopped": "stop", "restarted": "restart"}[state] + " the harness")
        restart = "dsh_service" if state == "restarted" else stage.request.restart
        stage.request = stage.request._replace(running=spec.running, restart=restart)
    elif spec.running and old:
        keeper = Client.connect(stage.layout)
        if keeper:
            keeper.close()
        if not keeper or not manager_for(stage.layout, spec).is_intact():
            stage.note("keep the keeper running")
            stage.request = stage.request._replace(refresh=True)


def _remove(stage: Stage, old: ServiceSpec | None) -> None:
    if not old:
        return
    if old.adopted:
        set_companion_row(stage, False)
    _stage_files(stage, None, old)
    for path in (stage.layout.service, stage.layout.policy, stage.layout.state / "companion.json"):
        stage.remove(path, shown=False)
        stage.remove(disk.spare(path), shown=False)
    stage.note("remove the service")


def follow_runtime(stage: Stage) -> None:
    """A service starts the home's pinned harness, also when its own task is in another playbook."""
    old = stage.service()
    executable = str(stage.harness.release.executable)
    if old and not old.adopted and old.executable != executable:
        spec = old._replace(executable=executable, argv=[executable, *old.argv[1:]])
        stage.write_state(stage.layout.service, spec.stored())
        _stage_files(stage, spec, old)


def request_restart(stage: Stage, why: str, force: bool, missions: dict[str, str]) -> None:
    """Ask for a restart at the next commit, and stage whatever the profile lacks to boot."""
    spec = stage.service()
    if not spec:
        raise Problem("this home has no service", "add dsh_service above", rule="unavailable")
    Installer(stage).complete()
    if stage.harness.find():
        repair(stage, stage.profile)
    if not spec.running:
        stage.write_state(stage.layout.service, spec._replace(running=True).stored())
    earlier = stage.request
    stage.request = earlier._replace(
        running=True, restart=why, force=force or earlier.force, missions=(*earlier.missions, *missions.items())
    )
    stage.note("restart the harness")
