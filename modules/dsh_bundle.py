import re
from typing import Any, Literal

from dshplay.api import (
    BadArgument,
    Claim,
    Controller,
    Host,
    Lock,
    Module,
    Problem,
    Requirement,
    Result,
    Secret,
    Upload,
    arg,
    packages,
    sources,
)

# npm's ranges, but not its tags, such as `latest`.
_RANGE = r"[<>=~^ ]*(?:\d|[*xX]$)[\w.*+<>=~^| -]*"


def _fetch(source: str, controller: Controller) -> str | Upload:
    if sources.is_remote(source):
        return source
    return controller.upload(source.removeprefix("file:"), leave_out=("node_modules", ".git", ".env", ".npmrc"))


class DshBundle(Module):
    """Install a package into the profile with pnpm, and list it as a bundle.

    A play's bundles share one pnpm call, made beside the profile and moved in at the commit. Without `version` or
    `source`, the task only lists or unlists a bundle that is installed or built in. The result has its `version`,
    and under `rows` the ids that it inserts, or did before it was removed.

    ```yaml
    - dsh_bundle: {name: team-notes, source: files/team-notes-1.4.0.tgz}
    - dsh_bundle: {name: "@team/search", version: 2.0.1, allow_builds: [better-sqlite3]}
    ```
    """

    identity = ("name", "state", "enabled")

    name: str = arg("The package's name.")
    version: str | None = arg(
        "A version from the registry, or a range such as `^1.4`, which `dshplay.lock` fixes.", default=None
    )
    source: str | Upload | None = arg(
        "A tarball or directory on the controller, a tarball's URL, or a git address with an optional `#ref`.",
        default=None,
        fetch=_fetch,
    )
    checksum: str | None = arg("A tarball's `sha256:HEX`, or a registry version's `sha512-...`.", default=None)
    registry: str | None = arg("The registry of the package's scope or, with no scope, of the profile.", default=None)
    token: Secret | None = arg("The token for `registry`, kept in the profile's private `.npmrc`.", default=None)
    state: Literal["present", "absent"] = arg("`absent` uninstalls it.", default="present")
    enabled: bool = arg("`false` installs without listing, which also suits a plugin that is no bundle.", default=True)
    allow_builds: bool | list[str] = arg("The packages whose build scripts may run; `true` is this one.", default=[])
    dependencies: dict[str, str] = arg(
        "Filled in from `dshplay.lock`: for each `PARENT>CHILD`, its version and checksum.", default={}
    )

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        return [] if task.get("state") == "absent" else [Claim("bundle", task.get("name"), task)]

    def check(self) -> None:
        if not re.fullmatch(packages.NAME, self.name):
            raise BadArgument(
                "name", f"'{self.name}' is not a package's name", "put a version or path under `version` or `source`"
            )
        if self.version and self.source:
            raise BadArgument("source", "`version` and `source` exclude each other", "keep one")
        if self.version is not None and not re.fullmatch(_RANGE, self.version):
            message = f"'{self.version}' is not an exact version or a range"
            raise BadArgument("version", message, "write one such as 1.4.0 or ^1.4")
        if self.checksum and self._is_range():
            raise BadArgument("checksum", "a range has no one checksum", "leave it to dshplay.lock")
        if self.token is not None and not (self.registry and re.fullmatch(r"\S+", self.token)):
            raise BadArgument("token", "`token` needs `registry`, and cannot be empty or hold spaces", "check both")
        if self.registry and not re.fullmatch(r"https?://[^\s@]+", self.registry):
            raise BadArgument("registry", "`registry` must be an http(s) address without a password", "use `token`")
        if isinstance(self.source, str) and re.match(r"(?:git\+)?https?://[^/]*@", self.source):
            raise BadArgument(
                "source", "a password in this address would be written to package.json", "use git's credential helper"
            )
        if isinstance(self.source, Upload) and self.source.content is None and "package.json" not in self.source.files:
            raise BadArgument("source", "this directory has no package.json", "name the package's own directory")
        if self.checksum:
            self._check_checksum(self.checksum)

    def _check_checksum(self, checksum: str) -> None:
        algorithm, _ = sources.parse_checksum(checksum)
        if isinstance(self.source, Upload) and self.source.content is not None:
            sources.verify(self.source.content, checksum)
        elif self.version and algorithm != "sha512":
            raise BadArgument(
                "checksum", "a registry records sha512", "use what `npm view NAME@VERSION dist.integrity` prints"
            )
        elif not self.version and (not isinstance(self.source, str) or sources.is_git(self.source)):
            raise BadArgument(
                "checksum", "only a tarball or a registry version has a checksum", "pin git by its commit"
            )

    def _is_range(self) -> bool:
        return self.version is not None and not re.fullmatch(packages.EXACT_VERSION, self.version)

    def pinned(self, lock: Lock) -> dict[str, Any]:
        if self.state == "absent" or not (self.version or self.source):
            return {}
        npmrc = sources.registry_settings(self.name, self.registry, self.token)
        locked = lock.bundle(self.name, self.version, self.source, npmrc)
        changes = {"dependencies": locked.get("dependencies", {}) | self.dependencies}
        changes["checksum"] = self.checksum or locked.get("checksum")
        if self.version:
            changes["version"] = locked.get("version", self.version)
        elif "commit" in locked:
            changes["source"] = f"{str(self.source).partition('#')[0]}#{locked['commit']}"
        return {name: value for name, value in changes.items() if value}

    def _builds(self) -> list[str]:
        return [self.name] * self.allow_builds if isinstance(self.allow_builds, bool) else self.allow_builds

    def without_network(self, controller: Controller) -> dict[str, Any]:
        if self.state == "absent" or not (self.version or isinstance(self.source, str)):
            return {}
        source = str(self.source or f"{self.name}@{self.version}")
        spec = sources.git_spec(source) if sources.is_git(source) else source
        npmrc = sources.registry_settings(self.name, self.registry, self.token)
        published, upload = controller.package(spec, npmrc, self.name in self._builds())
        sources.verify(published, self.checksum)
        return {"source": upload, **dict.fromkeys(("version", "checksum", "registry", "token", "dependencies"))}

    def requirement(self, host: Host) -> Requirement | None:
        if self.state == "absent":
            return Requirement(self.name, None)
        if self._is_range():
            fix = "give the task's arguments without facts or registered results, or name an exact version"
            raise Problem("a range is fixed by `apply`, before the play starts", fix, rule="unavailable")
        wanted = Requirement(
            self.name,
            self.version,
            tuple(sorted(self._builds())),
            None,
            sources.registry_settings(self.name, self.registry, self.token),
            tuple((selector, pin.partition(" ")[0]) for selector, pin in sorted(self.dependencies.items())),
        )
        source = self.source
        if source is None:
            return wanted if self.version else None
        if isinstance(source, str) and sources.is_git(source):
            return wanted._replace(spec=sources.git_spec(source))
        if isinstance(source, str):
            algorithm, digest = sources.parse_checksum(self.checksum) if self.checksum else ("", b"")
            spec = sources.archive_spec(self.name, digest.hex())
            kept = host.read(host.layout.profile / spec.removeprefix("file:")) if algorithm == "sha256" else None
            source = Upload(source, {"": kept or sources.download(source)})
            sources.verify(source.files[""], self.checksum)
        spec, archive = sources.local(self.name, source)
        return wanted._replace(spec=self._equivalent_spec(host, source) or spec, archive=archive)

    def _equivalent_spec(self, host: Host, source: Upload) -> str | None:
        """Find the profile's own archive, if that is the source: a captured playbook names it."""
        spec = str(host.profile.dependencies().get(self.name))
        is_kept = source.content is not None and spec.startswith("file:.dshplay/") and spec.endswith(source.name)
        return (
            spec if is_kept and host.read(host.layout.profile / spec.removeprefix("file:")) == source.content else None
        )

    def run(self, host: Host) -> Result:
        profile, installer = host.profile, host.packages
        if self.state == "absent" and not profile.exists():
            return {"rows": []}
        host.ensure_profile()
        had = installer.rows_before_removal(self.name) if self.state == "absent" else []
        if self.name in host.harness.release.bundles and (self.version or self.source):
            raise BadArgument(
                "name",
                f"{self.name} is built into the harness, which prefers its own",
                "leave out `version` and `source`",
            )
        if wanted := self.requirement(host):
            installer.require(wanted)
        listed = profile.bundles()
        if self.state == "absent" or not self.enabled:
            profile.set_bundles([name for name in listed if name != self.name])
        else:
            profile.set_bundles(listed if self.name in listed else [*listed, self.name])
        return {"rows": had} if self.state == "absent" else self._read_back(host) | {"rows": profile.rows_of(self.name)}

    def _read_back(self, host: Host) -> Result:
        if self.name in host.harness.release.bundles:
            return {"version": host.harness.release.version}
        directory = host.profile.package_directory(self.name)
        if directory is None:
            raise Problem(f"'{self.name}' is not installed", "add `version` or `source`", rule="unavailable")
        manifest = host.load(directory / "package.json")
        if self.source and manifest.get("name") != self.name:
            raise BadArgument("name", f"the source holds the package '{manifest.get('name')}'", "use that name")
        if self.version and manifest.get("version") != self.version:
            raise BadArgument(
                "version", f"pnpm installed {manifest.get('version')} instead", "check the profile's overrides"
            )
        if self.version and self.checksum:
            recorded = str(host.packages.integrity(self.name, self.version))
            if not recorded.startswith("sha512-") or sources.parse_checksum(recorded) != sources.parse_checksum(
                self.checksum
            ):
                raise BadArgument(
                    "checksum", f"the package's checksum is {recorded}", "check it against the task, or dshplay.lock"
                )
        self._check_dependencies(host)
        try:
            if self.enabled:
                host.profile.bundle_layers(self.name)
        except Problem as problem:
            if problem.rule not in host.accepted:
                raise
        return {"version": manifest.get("version")}

    def _check_dependencies(self, host: Host) -> None:
        for selector, pin in self.dependencies.items():
            name, (version, _, checksum) = selector.partition(">")[2], pin.partition(" ")
            installed = host.packages.integrity(name, version)
            if checksum and installed not in (None, checksum):
                message = f"its dependency {name}@{version} has the checksum {installed}, not that of dshplay.lock"
                raise Problem(message, "check that the controller and this host use the same registry")
