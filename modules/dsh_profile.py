from typing import Any, Literal

from dshplay.api import BadArgument, Claim, Host, Module, Requirement, arg, team_rows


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
        "Remove the profile's patches, bundles, providers, MCP servers and presets that no task of this play names, "
        "settings made in the page included. In a play with `dsh_skill`, the home's other skills go too. "
        "The harness's own bundles stay.",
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
            _remove_undeclared_rows(host)
            _remove_undeclared_skills(host)
            self._remove_undeclared_bundles(host)
        if self.bundles is not None:
            for bundle in _claimed(host, "bundle"):
                if bundle.details.get("enabled", True) != (bundle.name in self.bundles):
                    raise BadArgument(
                        "bundles", f"this list and the task for '{bundle.name}' disagree", "make them agree"
                    )
            host.profile.set_bundles(self.bundles)

    def _remove_undeclared_bundles(self, host: Host) -> None:
        kept = {*(bundle.name for bundle in _claimed(host, "bundle")), *(self.bundles or ())}
        templates = host.harness.release.template_bundles()
        host.profile.set_bundles([name for name in host.profile.bundles() if name in kept or name in templates])
        unwanted = [Requirement(name, None) for name in host.profile.dependencies() if name not in kept]
        for each in unwanted:
            host.packages.require(each, also=unwanted)


def _remove_undeclared_rows(host: Host) -> None:
    rows = [{**row.details, "id": row.name} for row in _claimed(host, "row")]
    providers, presets = _names(host, "provider"), _names(host, "preset")
    servers = {(claim.name, claim.details.get("preset")) for claim in _claimed(host, "MCP server")}
    if providers and all(row["id"] != team_rows.PROVIDERS_ROW for row in rows):
        rows.append({"id": team_rows.PROVIDERS_ROW})
        if team_rows.layer_of(host.profile.tree().find(team_rows.PROVIDERS_ROW)) == "profile":
            for name in sorted(team_rows.providers(host.profile.tree()).keys() - providers):
                host.use("dsh_provider", name=name, state="absent")
    for server in list(team_rows.servers(host.profile.tree())):
        row = {"id": server.entry["id"], "preset": server.preset}
        if (server.name, server.preset) in servers:
            rows.append(row)
        elif server.preset in presets and team_rows.layer_of(server.holder) == "profile":
            in_recipe = any(each.get("id") == row["id"] for each in host.presets.made(str(server.preset)))
            if not (in_recipe or any(row.items() <= each.items() for each in rows)):
                host.use("dsh_row", **row, state="absent")
    rows += [{"id": row.id} for name, row in host.presets.rows().items() if name in presets]
    host.rows().keep_only([row for row in rows if row.get("layer", "profile") == "profile"])
    host.presets.forget_all_but(presets)
    host.private_values.prune()


def _remove_undeclared_skills(host: Host) -> None:
    """Only in a play that declares skills: another may put them there with `copy`, or leave them to people."""
    declared = _names(host, "skill")
    for name in host.listdir(host.layout.skills) if declared else ():
        path = host.layout.skills / name
        is_skill = name.endswith(".md") or host.exists(path / "SKILL.md")
        if is_skill and name.removesuffix(".md") not in declared and not name.startswith("."):
            host.remove(path)


def _names(host: Host, kind: str) -> set[str]:
    return {str(claim.name) for claim in _claimed(host, kind)}


def _claimed(host: Host, kind: str) -> list[Claim]:
    claims = host.claims(kind)
    if any(claim.name is None for claim in claims):
        message = f"it is not known beforehand which {kind} a task of this play names"
        raise BadArgument("exclusive", message, "name it without facts or registered results")
    return claims
