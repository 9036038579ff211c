"""Works out how a service's harness is started: its command line, environment and directory."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dshplay.errors import Problem
from dshplay.language.arguments import BadArgument
from dshplay.profile.hand_started import launcher_of
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import refuse_secrets
from dshplay.protocol.service_spec import DEFAULT_PORT, ServiceSpec
from dshplay.secrets import mask_shapes
from dshplay.service import code, environment
from dshplay.service.managers import systemd
from dshplay.service.managers.process import first_directory
from dshplay.service.running_harnesses import running_harnesses
from dshplay.system import disk, processes

_WEB_APP = "@deepseek-ai/dsh-web-app"


def _left_behind(old: list[str], new: list[str]) -> str:
    """List the options of a hand-started harness that the service will not have."""

    def options(argv: list[str]) -> list[str]:
        return [f"--{each}".strip() for each in f" {' '.join(argv).replace('=', ' ')}".split(" --")[1:]]

    return mask_shapes(" ".join(each for each in options(old) if each not in options(new)))


def address_options(stage: Stage, declared: Mapping[str, Any]) -> list[str]:
    """Make the options that say where the page listens, and under which names it may be reached."""
    options = [f"--host={declared['host']}"] if "host" in declared else []
    trusted = list(declared.get("trusted_hosts", ()))
    if public := declared.get("public_url"):
        # The harness only advertises this address. Unless it is trusted too, a page that is opened there gets 403.
        trusted.append(re.sub(r":(?:80|443)$", "", public.split("/")[2]))
        # 0.1.5 has no such option. There `dshplay url` still prints the address.
        if "webStartup.publicUrl" in repr(stage.harness.release.bundles.get(_WEB_APP)):
            options.append(f"--public-url={public}")
    return [*options, *(f"--trusted-host={each}" for each in dict.fromkeys(map(str.lower, trusted)))]


def command_line(stage: Stage, declared: Mapping[str, Any]) -> list[str]:
    layout, web = stage.layout, []
    if stage.profile.tree().find("web-startup"):
        web = ["--no-open", "--port", str(declared.get("port", DEFAULT_PORT)), *address_options(stage, declared)]
    profile = ["--profile", layout.profile_name, "--patch", str(layout.state / "companion.json")]
    return [str(stage.harness.release.executable), *profile, *web, *declared.get("args", ())]


def _check_address(stage: Stage, declared: dict[str, Any], old: ServiceSpec | None) -> None:
    given = [name for name in ("host", "public_url", "trusted_hosts") if name in declared]
    if given and not stage.profile.tree().find("web-startup"):
        raise BadArgument(given[0], f"the profile '{stage.layout.profile_name}' has no page", "leave it out")
    host = declared.get("host", "127.0.0.1")
    is_new = not old or old.declared.get("host") != host
    is_encrypted = any(each.startswith("--tls-cert") for each in declared.get("args", ()))
    if is_new and not (host.startswith("127.") or host == "::1" or is_encrypted):
        stage.warn(f"whoever reaches {host} reaches the page, and its login token travels unencrypted")


def own(stage: Stage, declared: dict[str, Any], old: ServiceSpec | None) -> ServiceSpec:
    """Work out the command line, environment and directory of a harness that dshplay starts."""
    layout = stage.layout
    _check_address(stage, declared, old)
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
    overlay = layout.state / "companion.json"
    if stage.write(overlay, content := code.overlay(layout), disk.PRIVATE, shown=False):
        stage.write(disk.spare(overlay), content, disk.PRIVATE, shown=False)
    argv = command_line(stage, declared)
    refuse_secrets(stage, argv, "`env`, or dsh_credential")
    if by_hand and (left := _left_behind(by_hand.arguments, argv)):
        stage.warn(f"it was started by hand with `{left}`; to keep that, set `port`, `host` or `args`")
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
