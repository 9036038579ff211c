"""Captures a whole home: a play for each profile, the first of which also has what they share."""

import re
from functools import cached_property
from pathlib import Path
from typing import Any

from dshplay.authoring.capture import old_layout
from dshplay.authoring.capture.profile_tasks import ProfileTasks
from dshplay.authoring.capture.project_files import ProjectFiles
from dshplay.authoring.capture.task_writer import TaskWriter, Template
from dshplay.errors import Problem
from dshplay.harness import dotenv, packages, skills
from dshplay.harness.composition import PRESET_PLUGIN
from dshplay.harness.layout import OURS, PATCH, Layout
from dshplay.harness.rulebook import severity
from dshplay.harness.skill_names import skill_name
from dshplay.harness.syntax import writer
from dshplay.profile import private_values
from dshplay.profile.checks.home import check_home
from dshplay.profile.stage import Stage
from dshplay.profile.stored_secrets import learn_stored_secrets

_INSTRUCTIONS = "AGENTS.md"
_CAPTURED = (
    *("profiles", "skills", "settings.yaml", ".env", ".credentials.yaml", _INSTRUCTIONS, PATCH),
    *(OURS, old_layout.PRESETS, private_values.FOLDER),
)
_NOT_INSTALLED = {"missing-bundle", "missing-package", "unknown-id"}


class Capture:
    """With `copies`, the playbook names copies of the home's files, which `files.write` makes."""

    def __init__(self, stage: Stage, every_profile: bool, copies: bool) -> None:
        self._stage, self._layout = stage, stage.layout
        self._profiles = [each.layout for each in stage.profiles() if every_profile or each is stage.profile]
        self.out = TaskWriter(stage.secrets)
        self.files = ProjectFiles(stage, self.out, copies)
        self._reads_old_layout = PRESET_PLUGIN not in stage.harness.release.packages

    def playbook(self) -> str:
        if not self._profiles:
            raise Problem(f"there is no profile at {self._layout.profile}", "check --home and --profile")
        service = self._stage.service()
        # The service's profile comes last, so that it starts once, with everything in place.
        order = sorted(self._profiles, key=lambda each: bool(service and service.profile == each.profile_name))
        profiles = [*filter(None, map(self._profile, order))]
        # Each patch of the home's file goes to the first play in whose profile it does something.
        reached = [each.reached("home") for each in profiles]
        plays = []
        for number, profile in enumerate(profiles):
            earlier, later = set().union(*reached[:number]), set().union(*reached[number + 1 :])
            idle = set(range(len(profile.profile.patches("home")))) - reached[number]
            plays += self._play(profile, earlier | (idle if number else idle & later), is_first=not number)
        self._note_the_rest()
        wanted = self.out.wanted_variables
        return "\n".join([*([f"# Export these secrets first: {', '.join(wanted)}"] if wanted else []), *plays])

    @cached_property
    def _settings(self) -> dict[str, Any]:
        try:
            settings = self._stage.load(self._layout.settings, private=True)
        except Problem as problem:
            self.out.left_out.append(f"settings.yaml is left out: {problem.message}")
            return {}
        self._stage.secrets.add_named(settings)
        return settings if isinstance(settings, dict) else {}

    def _profile(self, layout: Layout) -> ProfileTasks | None:
        stage = self._stage.view(layout, self._stage.context.dsh_bin)
        learn_stored_secrets(stage)
        try:
            stage.profile.tree()
        except Problem as problem:
            if layout.profile_name == self._layout.profile_name or len(self._profiles) == 1:
                raise
            self.out.left_out.append(f"the profile {layout.profile_name} is left out: {problem.message}")
            return None
        if not self._reads_old_layout:
            self.out.left_out += old_layout.stage_as_rows(stage, self._settings)
        for name in (".npmrc", "compatibility.json"):
            if stage.exists(layout.profile / name):
                self.out.left_out.append(f"{name} of the profile {layout.profile_name} is left out")
        return ProfileTasks(stage, self.out, self.files)

    def _play(self, profile: ProfileTasks, elsewhere: set[int], is_first: bool) -> list[str]:
        stage, pinned = profile.stage, self._stage.harness.pinned()
        if pinned and is_first:
            self.out.task("dsh_runtime", {"version": pinned["version"]})
        profile.bundles()
        profile.layer("profile", set())
        profile.layer("home", elsewhere)
        if is_first:
            self._secrets()
            self._home_files()
        self._service(stage.layout.profile_name)
        home = re.sub(f"^{re.escape(str(Path.home()))}(?=/)", "~", str(stage.layout.home))
        variables: dict[str, Any] = {"dsh_home": home, "dsh_profile": stage.layout.profile_name}
        variables |= {"dsh_bin": str(stage.context.dsh_bin)} if stage.context.dsh_bin and not pinned else {}
        # An unknown key is only a warning in this home, but `apply` refuses to write one into another.
        rules = {
            each.rule for each in check_home(stage) if severity(each) == "error" or each.rule == "unknown-config-key"
        }
        if accepted := sorted(rules - _NOT_INSTALLED if profile.lacks_bundles else rules):
            variables["dsh_accept"] = accepted
        head = {"name": f"Captured from {home}", "hosts": "localhost", "vars": variables}
        return [*writer.block([self.out.quoted(head)]), "  tasks:", *writer.indented(self.out.take_lines(), 4), ""]

    def _secrets(self) -> None:
        source = self._stage.source(self._layout.env, private=True)
        for name in dotenv.values(source.text if source else ""):
            if dotenv.stops_boot(name):
                self.out.left_out.append(f"{name} of .env is left out, since it stops the boot")
            else:
                self.out.task("dsh_env", {"name": name, "value": self.out.variable(name)})
        for name in packages.section(self._stage.load(self._layout.credentials, private=True), "refs"):
            self.out.task("dsh_credential", {"name": name, "value": self.out.variable(name)})

    def _home_files(self) -> None:
        stage, layout = self._stage, self._layout
        for name in stage.listdir(layout.skills):
            self._skill(layout.skills / name)
        if stage.exists(layout.home / _INSTRUCTIONS):
            self.files.copy_task(layout.home / _INSTRUCTIONS)
        if self._reads_old_layout and stage.exists(layout.home / old_layout.PRESETS):
            self.files.copy_task(layout.home / old_layout.PRESETS)
        settings = self._settings if self._reads_old_layout else None
        if settings and self.out.holds_secret(settings):
            dest = Template("{{ dsh_home }}/settings.yaml")
            self.out.task("copy", {"content": settings, "dest": dest, "mode": "0600"})
        elif settings:
            self.files.copy_task(layout.settings)

    def _skill(self, path: Path) -> None:
        """dsh_skill would rearrange a link, a lone file or a directory of another name, so those are copied."""
        is_directory = self._stage.stat(path, follow=False).kind == "directory"
        source = self._stage.source(path / skills.SKILL_FILE) if is_directory else None
        is_sound = source and not source.bom and not any(skills.faults(source, path.name))
        if source and is_sound and skill_name(source) == path.name:
            if src := self.files.take(path, "skills"):
                self.out.task("dsh_skill", {"name": path.name, "src": src})
        elif not path.name.startswith(".") and self._stage.exists(path):
            self.files.copy_task(path)

    def _service(self, profile: str) -> None:
        service, policy = self._stage.service(), self._stage.read_state(self._layout.policy)
        if service and service.profile == profile:
            self.out.task("dsh_service", dict(service.declared))
            for module, key in (("dsh_resume_rules", "resume"), ("dsh_power_policy", "power")):
                if key in policy:
                    self.out.task(module, policy[key])
            if alerts := policy.get("alerts"):
                webhook = {"url": self.out.secret(alerts["url"], "alerts_url")} if "url" in alerts else {}
                self.out.task("dsh_alerts", alerts | webhook)

    def _note_the_rest(self) -> None:
        rest = [name for name in self._stage.listdir(self._layout.home) if name not in _CAPTURED]
        if packages.section(self._stage.load(self._layout.credentials, private=True), "records"):
            rest.append("the logins in .credentials.yaml")
        if rest:
            self.out.left_out.append(f"data is left out: {', '.join(rest)}")
