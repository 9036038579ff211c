"""What the controller fetches for a host that cannot fetch it itself."""

import io
import json
import os
import sys
import tarfile
import zipfile
from functools import cache
from pathlib import Path

from dshplay import store
from dshplay.errors import Problem
from dshplay.language.plan import Upload
from dshplay.store import runtime
from dshplay.system import programs

# The names of a host's system and architecture for a wheel, and for npm.
_PLATFORMS = {
    ("Linux", "x86_64"): ("manylinux_2_28_x86_64", "linux-x64"),
    ("Linux", "aarch64"): ("manylinux_2_28_aarch64", "linux-arm64"),
    ("Darwin", "x86_64"): ("macosx_14_0_x86_64", "darwin-x64"),
    ("Darwin", "arm64"): ("macosx_14_0_arm64", "darwin-arm64"),
    ("Windows", "AMD64"): ("win_amd64", "win32-x64"),
}


def _npm(directory: Path, *arguments: str) -> None:
    runtime.node(lambda _: None)
    path = {"PATH": runtime.search_path(os.environ.get("PATH", os.defpath))}
    finished = programs.run(["npm", *arguments, "--loglevel=error"], cwd=directory, env=path)
    if finished.rc:
        raise Problem(
            f"npm on the controller failed:\n{finished.tail(6)}",
            "check the name, version and source",
            rule="unavailable",
        )


def _members(tarball: Path) -> dict[str, tuple[bytes, bool]]:
    with tarfile.open(tarball) as archive:
        opened = ((member, archive.extractfile(member)) for member in archive if member.isfile())
        return {
            member.name.partition("/")[2]: (file.read(), bool(member.mode & 0o100)) for member, file in opened if file
        }


@cache
def archive(name: str, system: str, machine: str) -> bytes:
    """The zip of a store directory: `runtimes/VERSION`, or pnpm."""
    if (system, machine) not in _PLATFORMS:
        raise Problem(f"there is no harness for {system} on {machine}")
    wheel, npm = _PLATFORMS[system, machine]
    program = "pnpm.exe" if system == "Windows" else "pnpm"
    with store.scratch() as directory:
        if name.startswith("runtimes/"):
            requirement = f"{runtime.WHEEL}=={runtime.wheel_version(name.removeprefix('runtimes/'))}"
            options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--platform={wheel}"]
            finished = programs.run(
                [sys.executable, "-m", "pip", "download", *options, "--dest", directory, requirement]
            )
            if finished.rc:
                raise Problem(f"the controller could not download {requirement} either:\n{finished.tail(4)}")
            return next(directory.glob("*.whl")).read_bytes()
        _npm(directory, "pack", runtime.PNPM.replace("pnpm@", f"@pnpm/exe.{npm}@"))
        buffer, member = io.BytesIO(), zipfile.ZipInfo(f"bin/{program}")
        member.external_attr = 0o755 << 16
        with zipfile.ZipFile(buffer, "w") as bundle:
            bundle.writestr(member, _members(next(directory.glob("*.tgz")))[program][0], zipfile.ZIP_DEFLATED, 1)
        return buffer.getvalue()


@cache
def package(spec: str, npmrc: tuple[tuple[str, str], ...], builds: bool) -> tuple[bytes, Upload]:
    """The tarball as it was published, and the package with its dependencies inside it."""
    with store.scratch() as directory:
        (directory / ".npmrc").write_text("".join(f"{key}={value}\n" for key, value in npmrc), "utf-8")
        (directory / "package.json").write_text("{}")
        _npm(directory, "pack", *[] if builds else ["--ignore-scripts"], spec)
        tarball = next(directory.glob("*.tgz"))
        files = _members(tarball)
        manifest = json.loads(files["package.json"][0])
        if dependencies := manifest.get("dependencies"):
            (directory / "package.json").write_text(json.dumps({"dependencies": dependencies}))
            _npm(directory, "install", "--ignore-scripts", "--omit=peer", "--no-audit", "--no-fund", "--no-bin-links")
            installed = (path for path in sorted(directory.glob("node_modules/**/*")) if path.is_file())
            files |= {
                path.relative_to(directory).as_posix(): (path.read_bytes(), bool(path.stat().st_mode & 0o100))
                for path in installed
                if path.name != ".package-lock.json"
            }
            files["package.json"] = (
                json.dumps(manifest | {"bundleDependencies": list(dependencies)}, indent=2).encode(),
                False,
            )
        executable = frozenset(name for name, (_, runs) in files.items() if runs)
        return tarball.read_bytes(), Upload(
            tarball.name, {name: content for name, (content, _) in sorted(files.items())}, executable
        )
