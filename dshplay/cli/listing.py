"""What `apply` prints with --list-hosts, --list-tasks, --list-tags and --syntax-check."""

from collections.abc import Iterator

from dshplay.errors import Problems
from dshplay.playbook.project import Project
from dshplay.playbook.sources import BlockSource, Directive, RoleSource, Source, TaskSource


def _tasks(steps: list[Source]) -> Iterator[TaskSource | Directive]:
    for step in steps:
        if isinstance(step, BlockSource):
            yield from _tasks([*step.steps, *step.rescue, *step.always])
        elif isinstance(step, RoleSource):
            yield from _tasks(step.steps)
        else:
            yield step


def _written(value: object) -> str:
    return str(getattr(value, "source", value))


def listing(project: Project, hosts: bool, tasks: bool, tags: bool) -> Iterator[str]:
    rollouts, problems = project.examine()
    if problems:
        raise Problems(problems)
    yield f"playbook: {project.playbook}"
    for number, (play, rollout) in enumerate(zip(project.plays, rollouts, strict=True), 1):
        if hosts or tasks or tags:
            yield f"\n  play #{number}: {rollout.name}"
        if hosts:
            names = [target.name for batch in rollout.batches for target, _ in batch]
            yield from (f"    hosts ({len(names)}):", *(f"      {name}" for name in names))
        if tasks:
            yield "    tasks:"
        seen: set[str] = set()
        for task in _tasks([step for section in play.sections for step in section]):
            own = frozenset(tag.strip() for each in task.context.tags for tag in _written(each).split(","))
            seen |= own
            if tasks and project.options.selects(own):
                role = task.context.role_variables.get("role_name")
                name = _written(task.name or (task.word if isinstance(task, Directive) else task.module.name))
                yield f"      {f'{role} : ' if role else ''}{name}\tTAGS: [{', '.join(sorted(own))}]"
        if tags:
            yield f"    TASK TAGS: [{', '.join(sorted(seen))}]"
