import re
from typing import Any, Literal

from dshplay.api import (
    BadArgument,
    Claim,
    Controller,
    Host,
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
    version: str | None = arg("An exact version from the registry.", default=None)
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
        if self.version is not None and not re.fullmatch(packages.EXACT_VERSION, self.version):
            raise BadArgument("version", f"'{self.version}' is not an exact version", "write one such as 1.4.0")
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
        return {"source": upload, **dict.fromkeys(("version", "checksum", "registry", "token"))}

    def requirement(self, host: Host) -> Requirement | None:
        if self.state == "absent":
            return Requirement(self.name, None)
        wanted = Requirement(
            self.name,
            self.version,
            tuple(sorted(self._builds())),
            None,
            sources.registry_settings(self.name, self.registry, self.token),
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
                    "checksum", f"the package's checksum is {recorded}", "check that it is the right package"
                )
        try:
            if self.enabled:
                host.profile.bundle_layers(self.name)
        except Problem as problem:
            if problem.rule not in host.accepted:
                raise
        return {"version": manifest.get("version")}
