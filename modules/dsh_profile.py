from typing import Any, Literal

from dshplay.api import BadArgument, Module, Requirement, Stage, arg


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

    def check(self) -> None:
        if self.bundles and len(set(self.bundles)) < len(self.bundles):
            raise BadArgument("bundles", "a bundle is listed twice", "keep one")
        if self.state == "absent" and (self.template or self.bundles is not None or self.exclusive):
            raise BadArgument("state", "`state: absent` takes no other argument", "remove the others")

    def run(self, host: Stage) -> None:
        if self.state == "absent":
            if host.read_state(host.layout.service).get("profile") == host.layout.profile_name:
                raise BadArgument(
                    "state", "the service boots this profile", "add dsh_service with `state: absent` above"
                )
            host.remove(host.layout.profile)
            return
        host.profile.ensure(self.template)
        if self.exclusive:
            self._remove_undeclared(host)
        if self.bundles is not None:
            for bundle in _declared(host, "dsh_bundle"):
                if bundle.get("enabled", True) != (bundle["name"] in self.bundles):
                    raise BadArgument(
                        "bundles", f"this list and the task for '{bundle['name']}' disagree", "make them agree"
                    )
            host.profile.set_bundles(self.bundles)

    def _remove_undeclared(self, host: Stage) -> None:
        rows = [row for row in _declared(host, "dsh_row") if row.get("layer", "profile") == "profile"]
        host.rows().keep_only(rows)
        kept = {*(bundle["name"] for bundle in _declared(host, "dsh_bundle")), *(self.bundles or ())}
        kept |= {row["plugin"] for row in rows if isinstance(row.get("plugin"), str)}
        templates = host.release.template_bundles()
        host.profile.set_bundles([name for name in host.profile.bundles() if name in kept or name in templates])
        unwanted = [Requirement(name, None) for name in host.profile.dependencies() if name not in kept]
        for each in unwanted:
            host.installer.require(each, lambda: [*unwanted, *host.installer.upcoming()])


def _declared(host: Stage, module: str) -> list[dict[str, Any]]:
    tasks = [arguments for name, arguments in host.declared if name == module]
    if any(each.get("unknown") for each in tasks):
        message = f"it is not known beforehand what a {module} task of this play names"
        raise BadArgument("exclusive", message, "name it without facts or registered results")
    return [each for each in tasks if each.get("state") != "absent"]
