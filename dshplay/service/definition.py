"""Stages the files that define a service. The commit then starts or stops its processes to match."""

from __future__ import annotations

from typing import Any

from dshplay.errors import Problem
from dshplay.language.arguments import BadArgument
from dshplay.profile.creation import ensure_profile
from dshplay.profile.installer import Installer
from dshplay.profile.repairs import repair
from dshplay.profile.stage import Stage
from dshplay.protocol.service_spec import Manager, ServiceSpec
from dshplay.service import code, environment, launch, upkeep
from dshplay.service.companion_row import set_companion_row
from dshplay.service.managers import systemd
from dshplay.service.managers.choice import MANAGERS, automatic, manager_for
from dshplay.store import scripts
from dshplay.system import disk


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


def _choose_manager(stage: Stage, declared: dict[str, Any], old: ServiceSpec | None) -> Manager:
    kept = Manager.SYSTEMD if "unit" in declared else old and old.manager
    manager = Manager(declared.get("manager") or kept or automatic(stage.layout))
    if not (stage.context.rehearsal or MANAGERS[manager].is_available()):
        raise BadArgument("manager", f"this host has no {manager} for this user", "use `manager: auto`")
    if old and old.is_desktop != (manager == Manager.DESKTOP):
        raise BadArgument("manager", f"this home's service is under {old.manager}", "remove it with `state: absent`")
    if stage.layout.is_desktop and manager != Manager.DESKTOP:
        raise BadArgument("manager", "only the Desktop application can boot this profile", "use `manager: desktop`")
    if manager == Manager.DESKTOP:
        for name in declared.keys() - {"manager", "state", "boot_timeout"}:
            raise BadArgument(name, f"the Desktop application decides `{name}` itself", "leave it out")
        if declared.get("state") == "stopped":
            raise BadArgument("state", "only a person can stop the Desktop application", "leave `state` out")
    if manager == Manager.PROCESS and declared.get("enabled"):
        stage.warn("without a service manager, nothing starts the harness after a reboot")
    return manager


def define(stage: Stage, declared: dict[str, Any]) -> None:
    """Stage the service. `declared` holds the arguments of dsh_service that differ from their defaults."""
    layout, state = stage.layout, declared.get("state", "started")
    old = stage.service()
    if old and old.profile != layout.profile_name:
        message = f"this home's service boots the profile '{old.profile}', and two harnesses cannot share a home"
        raise Problem(message, "remove it first with `state: absent` in that profile, or use another `dsh_home`")
    if state == "absent":
        _remove(stage, old)
        return
    unit, manager = declared.get("unit"), _choose_manager(stage, declared, old)
    adopted = bool(unit) or manager == Manager.DESKTOP
    release = stage.harness.find() if manager == Manager.DESKTOP else stage.harness.release
    if manager != Manager.DESKTOP:
        ensure_profile(stage)
    stage.mkdir(layout.state, 0o700, shown=False)
    running, keeper = state != "stopped", code.keeper_command(layout)
    if adopted:
        how_it_starts = launch.adopted(stage, unit)
    else:
        how_it_starts = launch.own(stage, declared, None if old and old.adopted else old)
    spec = how_it_starts._replace(
        declared={key: value for key, value in declared.items() if value != "restarted" or key != "state"},
        profile=layout.profile_name,
        executable=str(release.executable) if release else None,
        executable_script=scripts.text_of(release.executable) if release else None,
        manager=manager,
        unit=unit or (systemd.unit_name(layout, "harness") if manager == Manager.SYSTEMD else None),
        adopted=adopted,
        enabled=declared.get("enabled", running),
        running=running,
        keeper=keeper,
        keeper_env=(old and old.keeper_env) or environment.for_keeper(),
        revive=None if manager == Manager.SYSTEMD else [*keeper, "revive"],
    )
    if adopted or (old and old.adopted):
        set_companion_row(stage, adopted)
    if stage.write_state(layout.service, spec.stored()):
        stage.note(f"{'update' if old else 'create'} the service, under {manager}")
    if release and stage.profile.exists():
        repair(stage, stage.profile)
    _stage_files(stage, spec, old)
    if not stage.context.rehearsal:
        upkeep.request(stage, spec, old, restarts=state == "restarted")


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
    """Make the service start the home's pinned harness, also when its own task is in another playbook."""
    old = stage.service()
    executable = str(stage.harness.release.executable)
    if old and not old.adopted and old.executable != executable:
        # Which options there are for a public address depends on the release.
        argv = launch.command_line(stage, old.declared) if "public_url" in old.declared else [executable, *old.argv[1:]]
        spec = old._replace(executable=executable, executable_script=None, argv=argv)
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
