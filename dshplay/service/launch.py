"""How a service's harness is started, keeping what one that was started by hand was given."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.language.arguments import BadArgument
from dshplay.profile.harness_choice import launcher_of
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import refuse_secrets
from dshplay.protocol.service_spec import ServiceSpec
from dshplay.secrets import mask_shapes
from dshplay.service import code, environment
from dshplay.service.managers import systemd
from dshplay.service.managers.process import first_directory
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, processes


def _left_behind(old: list[str], new: list[str]) -> str:
    """List the options of a hand-started harness that the service will not have."""

    def options(argv: list[str]) -> list[str]:
        return [f"--{each}".strip() for each in f" {' '.join(argv).replace('=', ' ')}".split(" --")[1:]]

    return mask_shapes(" ".join(each for each in options(old) if each not in options(new)))


def own(stage: Stage, declared: dict[str, Any], old: ServiceSpec | None) -> ServiceSpec:
    """Work out the command line, environment and directory of a harness that dshplay starts."""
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
    if by_hand and (left := _left_behind(by_hand.arguments, argv)):
        stage.warn(f"it was started by hand with `{left}`; to keep that, set `port` or `args`")
    if by_hand and (options := by_hand.command[1:-1]) and str(launcher_of(by_hand)) != argv[0]:
        given = mask_shapes(" ".join(options))
        stage.warn(f"it was started by hand with Node's `{given}`; to keep that, name a script in `dsh_bin`")
    return ServiceSpec(
        argv=argv,
        env=declared.get("env", {}),
        inherited=inherited,
        workdir=str(workdir),
        default_workdir=default_workdir,
    )


def adopted(stage: Stage, unit: str | None) -> ServiceSpec:
    """Check a harness whose command line is not ours: a unit's, or without one the Desktop application's."""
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
