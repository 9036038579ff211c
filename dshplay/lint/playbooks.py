"""Checks a playbook, an inventory or a file of variables, without their secrets."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from dshplay.errors import Problem
from dshplay.harness.literal_secrets import literal_secrets
from dshplay.harness.rulebook import lenient, severity
from dshplay.lint.booting import with_boot
from dshplay.lint.discovery import Subject
from dshplay.lint.rehearsal import ABOUT_SOMETHING_MISSING, Rehearsal, plans_by_host
from dshplay.lint.validation import Validation
from dshplay.playbook import ansible_cfg
from dshplay.playbook.inventory import Inventory, is_yaml_inventory
from dshplay.playbook.planner import Options
from dshplay.playbook.project import Project, extra_variables
from dshplay.playbook.reading import UNOPENED_VAULT, Reader
from dshplay.playbook.targets import targets
from dshplay.profile.checks.home import check_home

# The warnings about the home that a playbook's tasks can cause. Its errors have failed the rehearsal.
_WARNINGS = ("plugin-conflict", "unknown-config-key", "renamed")


def offline_project(playbook: Path, inventory: tuple[str, ...], limit: str, extra_vars: tuple[str, ...]) -> Project:
    """Without `inventory`, that of ansible.cfg is taken if it is YAML, since any other kind may run code."""
    reader = Reader(offline=True)
    inventory = inventory or tuple(each for each in ansible_cfg.inventory() if is_yaml_inventory(Path(each)))
    return Project(playbook, reader, Inventory(reader, inventory), Options(extra_variables(reader, extra_vars)), limit)


def validate_file_of_ours(validation: Validation, subject: Subject) -> Iterator[Problem]:
    if subject.kind == "playbook":
        yield from _playbook(validation, subject.path)
    elif subject.kind == "variables":
        Reader(offline=True).variables(subject.path)
    elif subject.kind == "tasks":
        message = "a file of tasks is checked through the playbook that imports it"
        raise Problem(message, "name that playbook", rule="unchecked")
    elif is_yaml_inventory(subject.path):
        targets((str(subject.path),), "", Reader(offline=True), needs_home=False)
    else:
        raise Problem("only YAML inventories are checked, since others may run code", rule="unchecked")


def _playbook(validation: Validation, path: Path) -> Iterator[Problem]:
    settings = validation.settings
    project = offline_project(path, settings.inventory, settings.limit, settings.extra_vars)
    rollouts, problems = project.examine()
    reader = project.reader
    yield from problems
    left_tasks_out = bool(problems) or any(each.rule != UNOPENED_VAULT for each in reader.unchecked)
    # Hosts with the same plans come to the same, unless a part of those is planned only later.
    distinct = {
        name if any(plan.has_late_steps() for plan in host.plans) else repr(host.plans): host
        for name, host in plans_by_host(rollouts).items()
    }
    for host in distinct.values():
        with ExitStack() as cleanup:
            rehearsal = Rehearsal(host, cleanup, settings.dsh_bin, validation.progress)
            for each in rehearsal.problems:
                yield lenient(each, left_tasks_out and each.rule in ABOUT_SOMETHING_MISSING)
            for each in rehearsal.for_want_of_values:
                rule = UNOPENED_VAULT if reader.unchecked_vaults else "unchecked"
                yield Problem(
                    f"with a placeholder for its value, {each.message}", "pass it with -e", each.position, rule
                )
            obstacle = "its errors" if problems or rehearsal.problems or rehearsal.for_want_of_values else ""
            for stage in (each for each in rehearsal.stages.values() if each.profile.exists()):
                warnings = [
                    each for each in check_home(stage) if each.rule in _WARNINGS and severity(each) == "warning"
                ]
                found = with_boot(validation, stage, warnings, path, obstacle)
                yield from (rehearsal.at_task(each, stage) for each in found)
    # Last, since a late step may have read more files.
    yield from reader.unchecked
    for file in reader.files.values():
        yield from literal_secrets(file, "read it with lookup('env', ...), or keep it in a vault")
