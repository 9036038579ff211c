from typing import Any, Literal

from dshplay.api import BadArgument, Claim, Host, Module, Requirement, arg


class DshProfile(Module):
    """Create or remove the play's profile, fix the order of its bundles, or clear it of everything undeclared.

    Other modules create a shipped profile, such as `web`, by themselves.

    ```yaml
    - dsh_profile: {template: web, exclusive: true}
    ```
    """

    identity = ("state",)

    state: Literal["present", "absent"] = arg("`absent` deletes the profile. Sessions stay.", default="present")
    template: str | None = arg("The shipped profile that a new one starts from; its own name by default.", default=None)
    bundles: list[str] | None = arg("Every enabled bundle, in order. `dsh_bundle` installs them.", default=None)
    exclusive: bool = arg(
        "Remove the profile's patches and bundles that no task of this play names, "
        "settings made in the page included. The harness's own bundles stay.",
        default=False,
    )

    @classmethod
    def claims(cls, task: dict[str, Any]) -> list[Claim]:
        return [Claim("profile", "", task)]

    def check(self) -> None:
        if self.bundles and len(set(self.bundles)) < len(self.bundles):
            raise BadArgument("bundles", "a bundle is listed twice", "keep one")
        if self.state == "absent" and (self.template or self.bundles is not None or self.exclusive):
            raise BadArgument("state", "`state: absent` takes no other argument", "remove the others")

    def run(self, host: Host) -> None:
        if self.state == "absent":
            if (service := host.service.spec()) and service.profile == host.layout.profile_name:
                raise BadArgument(
                    "state", "the service boots this profile", "add dsh_service with `state: absent` above"
                )
            host.remove(host.layout.profile)
            return
        host.ensure_profile(self.template)
        if self.exclusive:
            self._remove_undeclared(host)
        if self.bundles is not None:
            for bundle in _claimed(host, "bundle"):
                if bundle.details.get("enabled", True) != (bundle.name in self.bundles):
                    raise BadArgument(
                        "bundles", f"this list and the task for '{bundle.name}' disagree", "make them agree"
                    )
            host.profile.set_bundles(self.bundles)

    def _remove_undeclared(self, host: Host) -> None:
        rows = [{**row.details, "id": row.name} for row in _claimed(host, "row")]
        host.rows().keep_only([row for row in rows if row.get("layer", "profile") == "profile"])
        kept = {*(bundle.name for bundle in _claimed(host, "bundle")), *(self.bundles or ())}
        templates = host.harness.release.template_bundles()
        host.profile.set_bundles([name for name in host.profile.bundles() if name in kept or name in templates])
        unwanted = [Requirement(name, None) for name in host.profile.dependencies() if name not in kept]
        for each in unwanted:
            host.packages.require(each, also=unwanted)


def _claimed(host: Host, kind: str) -> list[Claim]:
    claims = host.claims(kind)
    if any(claim.name is None for claim in claims):
        message = f"it is not known beforehand which {kind} a task of this play names"
        raise BadArgument("exclusive", message, "name it without facts or registered results")
    return claims
