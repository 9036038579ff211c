"""One run of pnpm, in a stand-in for the profile."""

from __future__ import annotations

import json
import os
import re
from pathlib import Path
from typing import Any

from dshplay import store
from dshplay.errors import Problem, Problems
from dshplay.harness import packages, workspace
from dshplay.harness.layout import ARCHIVES, LOCKFILE, MANIFEST, OURS, REPAIR_SPEC, WORKSPACE
from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.writer import dump
from dshplay.profile.stage import Stage
from dshplay.store import runtime
from dshplay.system import disk, programs
from dshplay.system.native import WINDOWS, filesystem

_OUT_OF_REACH = r"(?i)FETCH_40[13]|unauthorized|ENOTFOUND|ECONNREFUSED|EAI_AGAIN|timed? ?out|error sending request"
_SECTIONS = ("dependencies", "devDependencies", "optionalDependencies")


def refuse_bad_settings(stage: Stage) -> None:
    """Name, by its line, each setting of the workspace file that pnpm refuses."""
    document = stage.document(stage.layout.workspace)
    if document and (faults := list(workspace.faults(document))):
        raise Problems(faults)


def install(
    stage: Stage, directory: Path, settings: dict[str, Any], builds: dict[str, bool], allowed: set[str]
) -> None:
    """Install what the stand-in's manifest names. `builds` says whose scripts run, and gains pnpm's questions."""
    settings_file, record = directory / WORKSPACE, directory / "node_modules" / ".modules.yaml"

    def save_settings() -> None:
        decided = {"allowBuilds": builds} if builds or "allowBuilds" in settings else {}
        settings_file.write_text(dump(settings | decided), "utf-8")

    argv: list[str | Path] = [
        runtime.pnpm(stage.context.progress, builds=bool(allowed)),
        "install",
        "--no-frozen-lockfile",
        "--reporter=append-only",
    ]
    # Copies, because an edit to a hard-linked file would reach every other profile.
    argv += ["--config.package-import-method=clone-or-copy", "--config.strict-dep-builds=false"]
    argv += ["--config.update-notifier=false", *(["--ignore-scripts"] if stage.context.check else [])]
    env = {"PATH": runtime.search_path(os.environ.get("PATH", os.defpath)), "GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}
    env |= runtime.COREPACK_AS_IT_IS
    while True:
        save_settings()
        finished = programs.run(argv, env=env, cwd=directory)
        # pnpm adds to the file. Without its `minimumReleaseAgeExclude`, a later install refuses a young package.
        settings = dict(parse(WORKSPACE, settings_file.read_bytes()).value or {})
        # For a git host that serves archives, only pnpm knows the key under which it wants a decision.
        asked = re.search(r'allowBuilds:\s+"?(\S+?)"?: true', finished.stdout + finished.stderr)
        if not (finished.rc and asked and asked[1] not in builds):
            break
        builds[asked[1]] = package_in(asked[1]) in allowed
    if finished.rc:
        refuse_bad_settings(stage)
        raise Problem(
            f"pnpm could not install the packages:\n{finished.tail()}",
            "nothing was changed; check the name, version and source",
            rule="unavailable" if re.search(_OUT_OF_REACH, finished.stdout + finished.stderr) else "task-failed",
        )
    report = parse(record.name, disk.read_optional(record) or b"").value
    # The record names this pnpm's store, and a pnpm with another one, such as 10 after 11, refuses to work on such a
    # tree. The user's `dsh plugin` runs whichever is on their PATH. Without a record, each makes its own.
    record.unlink(missing_ok=True)
    # Left undecided, a build script makes every later `dsh plugin` call fail.
    for key in packages.field(report, "ignoredBuilds") or ():
        builds.setdefault(key if ":" in key else package_in(key), False)
    save_settings()
    for name in {package_in(key) for key, runs in builds.items() if not runs}:
        scripts = packages.section(
            json.loads(disk.read_optional(directory / "node_modules" / name / MANIFEST) or "{}"), "scripts"
        )
        if scripts.keys() & {"preinstall", "install", "postinstall"}:
            stage.warn(f"the build scripts of {name} were not run; to run them, add it to `allow_builds`")


def mirror(stage: Stage) -> Path:
    """Make a directory in which pnpm sees what it would see in the profile."""
    profile = stage.resolve(stage.layout.profile)
    manifest = dict(stage.profile.manifest())
    manifest.pop("packageManager", None)  # pnpm would fetch that release, and hand over to it
    if stage.context.check:
        directory = stage.findings.cleanup.enter_context(store.scratch())
        for kind in _SECTIONS:
            manifest[kind] = {name: _anchored(spec, profile) for name, spec in packages.section(manifest, kind).items()}
    else:
        # At the profile's own depth, so that relative paths in the result stay right after the move.
        directory = stage.scratch_beside(profile)
    for kind in manifest.keys() & _SECTIONS if WINDOWS else ():
        # A junction holds a whole path, and must not lead into the stand-in. The repairs are copies there.
        manifest[kind] = {
            name: _anchored(spec, profile) if str(spec).startswith("link:") else spec
            for name, spec in packages.section(manifest, kind).items()
            if not str(spec).startswith(REPAIR_SPEC)
        }
    for name in stage.listdir(profile):
        if name not in (MANIFEST, WORKSPACE, LOCKFILE, ".npmrc", "node_modules", OURS):
            (_copy if WINDOWS else os.symlink)(profile / name, directory / name)
    (directory / MANIFEST).write_text(json.dumps(manifest), "utf-8")
    (directory / ARCHIVES).mkdir(parents=True)
    for name in (LOCKFILE, ".npmrc", *(f"{ARCHIVES}/{each}" for each in stage.listdir(profile / ARCHIVES))):
        if content := stage.read(profile / name):
            (directory / name).write_bytes(content)
    return directory


def carry_over_unmanaged(stage: Stage, modules: Path) -> None:
    """Keep the packages that people have copied into node_modules by hand, of which pnpm knows nothing."""
    old = stage.location(stage.layout.node_modules)
    if old is None or not old.is_dir():
        return
    managed = {package_in(key) for key in packages.section(stage.load(stage.layout.profile / LOCKFILE), "packages")}
    managed |= packages.section(stage.load(stage.layout.profile / LOCKFILE), "importers", ".", "dependencies").keys()
    for path in _packages_in(old):
        name = path.relative_to(old).as_posix()
        wanted = name not in managed and stage.stat(stage.layout.node_modules / name, follow=False).kind != "absent"
        if wanted and not os.path.lexists(modules / name):
            (modules / name).parent.mkdir(exist_ok=True)
            _copy(path, modules / name)


def _copy(path: Path, to: Path) -> None:
    import shutil

    if not os.path.lexists(path):
        return  # only staged so far
    if target := filesystem.link_target(path, path.lstat()):
        filesystem.make_link(to, target)
    elif path.is_dir():
        shutil.copytree(path, to, symlinks=True)
    else:
        shutil.copy2(path, to)


def anchor_links(directory: Path, profile: Path) -> None:
    """Make the links in a stand-in that is not beside the profile point where the real ones would."""
    for link in filter(Path.is_symlink, _packages_in(directory / "node_modules")):
        target = Path(os.path.normpath(link.parent.resolve() / os.readlink(link)))
        link.unlink()
        inside = target.is_relative_to(directory.resolve())
        link.symlink_to(profile / target.relative_to(directory.resolve()) if inside else target)


def _packages_in(modules: Path) -> list[Path]:
    return [path for path in modules.iterdir() if path.name[0] not in ".@"] + [
        path for scope in modules.glob("@*/") for path in scope.iterdir()
    ]


def package_in(key: str) -> str:
    """Return `@scope/name` of `@scope/name@anything`."""
    return key[:1] + key[1:].partition("@")[0]


def _anchored(spec: Any, profile: Path) -> Any:
    found = re.fullmatch(r"(file:|link:)(.*)", str(spec))
    return f"{found[1]}{profile / found[2]}" if found and not found[2].startswith((OURS, "~")) else spec
