"""A playbook's structure: plays, roles and blocks, with imports followed and every word checked."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from dshplay.errors import Position, Problem, Problems, collected, did_you_mean, located
from dshplay.harness.syntax.document import Node
from dshplay.language import arguments
from dshplay.language.expressions import Scope
from dshplay.language.plan import ModuleRef
from dshplay.language.values import is_pending
from dshplay.playbook import ansible_cfg, keywords
from dshplay.playbook.controller import LocalController
from dshplay.playbook.inventory import files_named
from dshplay.playbook.reading import File, Pairs, Reader, nodes_of
from dshplay.playbook.sources import (
    BlockSource,
    Directive,
    HandlerSource,
    Included,
    Inherited,
    PlaySource,
    RoleSource,
    Setting,
    Source,
    TaskSource,
)
from dshplay.playbook.task_loader import TaskLoader, inline_arguments, read_loop
from dshplay.system import presence

MAX_DEPTH = 30
MAX_TASKS = 50_000


def _pairs(file: File, node: Node | None, what: str) -> Pairs:
    pairs = file.pairs(node, what).items()
    return {name.removeprefix("ansible.builtin.").removeprefix("ansible.legacy."): pair for name, pair in pairs}


def _settings(file: File, nodes: dict[str, Node], names: tuple[str, ...]) -> dict[str, Setting]:
    return {name: Setting(file.data(nodes[name]), file.position(nodes[name])) for name in names if name in nodes}


def _inherit(file: File, pairs: Pairs, outer: Inherited) -> Inherited:
    nodes = nodes_of(pairs)
    tags = [(file.word(each, "a tag"), file.data(each)) for each in file.one_or_more(nodes.get("tags"))]
    return outer._replace(
        when=(*outer.when, *map(file.condition, file.one_or_more(nodes.get("when")))),
        tags=(*outer.tags, *(value if is_pending(value) else text for text, value in tags)),
        variables=outer.variables | file.variables(nodes.get("vars")),
        settings=outer.settings | _settings(file, nodes, keywords.SETTINGS),
        environment=(*outer.environment, *map(file.data, file.one_or_more(nodes.get("environment")))),
    )


def _check_words(file: File, pairs: Pairs, known: Any, what: str, problems: list[Problem]) -> None:
    for name in (name for name in pairs if name not in known):
        with collected(problems):
            if instead := keywords.lacking(name):
                raise file.problem(pairs[name][0], f"dshplay does not have Ansible's '{name}'", instead)
            if name in keywords.TASK:
                raise file.problem(
                    pairs[name][0], f"dshplay does not take '{name}' on {what}", f"it takes {', '.join(known)}"
                )
            file.refuse_unknown({name: pairs[name]}, tuple(known), what)


class Loader:
    """Reads one playbook. Problems are gathered in `problems`, so that one run reports them all."""

    def __init__(self, reader: Reader, extra: dict[str, Any], playbook: Path, outer: Loader | None = None) -> None:
        self.reader, self.extra, self.playbook = reader, extra, playbook
        self.problems: list[Problem] = outer.problems if outer else []
        self._tasks: TaskLoader = outer._tasks if outer else TaskLoader()
        self._importing: list[Path] = outer._importing if outer else []
        self._count: int = outer._count if outer else 0
        # What is known of the play that is being read, and what its roles add to it.
        self._known: dict[str, Any] = {}
        self._handlers: list[HandlerSource] = []
        self._defaults: dict[str, Any] = {}
        self._role_variables: dict[str, Any] = {}

    def plays(self, outer: Inherited = Inherited()) -> list[PlaySource]:  # noqa: B008
        file = self.reader.file(self.playbook)
        if file.value in (None, []):
            raise file.problem(file.root, "the playbook has no plays", "start one with `- hosts: localhost`")
        plays = []
        for node in file.items(file.root, "a playbook"):
            with collected(self.problems):
                pairs = _pairs(file, node, "a play")
                if "import_playbook" in pairs:
                    _check_words(file, pairs, keywords.IMPORT_PLAYBOOK, "import_playbook", self.problems)
                    context, name = _inherit(file, pairs, outer), pairs["import_playbook"][1]
                    file.word(name, "the file to import")
                    with located(file.position(name)):
                        path = self._find(file, self._rendered(file.data(name), context), context)
                        with self._inside(path):
                            inner = self._fresh(path)
                            plays += inner.plays(context)
                else:
                    inner = self._fresh(self.playbook)
                    plays.append(inner._play(file, node, pairs, outer))
                self._count = inner._count
        return plays

    def _fresh(self, playbook: Path) -> Loader:
        return Loader(self.reader, self.extra, playbook, self)

    def _rendered(self, value: Any, context: Inherited) -> Any:
        """Render the name of an import, which can use no host's variables."""
        variables = context.defaults | self._known | context.role_variables | context.variables | context.parameters
        variables |= {"playbook_dir": str(self.playbook.absolute().parent), **self.extra}
        return Scope(variables, LocalController(self.playbook, self.reader).lookup).render(value)

    def _find(self, file: File, name: Any, context: Inherited) -> Path:
        places = [Path(file.source.name).parent, *(each / "tasks" for each in context.search), self.playbook.parent]
        return next((path for each in places if presence.exists(path := each / str(name))), places[-1] / str(name))

    @contextmanager
    def _inside(self, path: Path) -> Iterator[None]:
        if path.resolve() in self._importing or len(self._importing) > MAX_DEPTH:
            raise Problem(f"{path.name} imports itself", "remove one of the imports", rule="bad-playbook")
        self._importing.append(path.resolve())
        try:
            yield
        finally:
            self._importing.pop()

    def _play(self, file: File, node: Node, pairs: Pairs, outer: Inherited) -> PlaySource:
        _check_words(file, pairs, keywords.PLAY, "a play", self.problems)
        nodes = nodes_of(pairs)
        if "hosts" not in nodes or not nodes["hosts"].value:
            raise file.problem(node, "this play names no hosts", "add `hosts: localhost`")
        context = _inherit(file, pairs, outer)
        variables, context = context.variables | outer.variables, context._replace(variables={})
        vars_files = [
            Setting(file.data(each), file.position(each)) for each in file.one_or_more(nodes.get("vars_files"))
        ]
        self._known = dict(variables)
        for each in vars_files:
            if not is_pending(each.value):
                with located(each.position):
                    self._known |= LocalController(self.playbook, self.reader).variables(each.value)
        roles = [
            role for each in file.items(nodes.get("roles"), "`roles`") for role in self._entry(file, each, context)
        ]
        own_handlers_at = len(self._handlers)
        pre, main, post = (self._steps(file, nodes.get(key), context) for key in ("pre_tasks", "tasks", "post_tasks"))
        self._handlers[own_handlers_at:own_handlers_at] = self._read_handlers(file, nodes.get("handlers"), context)
        return PlaySource(
            file.data(nodes.get("name", nodes["hosts"])),
            self.playbook,
            file.position(node),
            _settings(file, nodes, keywords.PLAY_SETTINGS) | context.settings,
            variables,
            vars_files,
            [pre, [*roles, *main], post],
            self._handlers,
            self._defaults,
            self._role_variables,
        )

    def _read_handlers(self, file: File, node: Node | None, outer: Inherited) -> list[HandlerSource]:
        handlers, origin = [], object()
        for item in file.items(node, "handlers"):
            with collected(self.problems, file.position(item)):
                pairs = _pairs(file, item, "a handler")
                listen = [*map(file.data, file.one_or_more(pairs.pop("listen", (None, None))[1]))]
                for step in self._step(file, item, pairs, outer):
                    if isinstance(step, BlockSource | RoleSource):
                        raise file.problem(item, "a handler cannot be a block or a role", "use `include_tasks`")
                    handlers.append(HandlerSource(step.name, listen, step.context, [step], origin))
        return handlers

    def _steps(self, file: File, node: Node | None, outer: Inherited) -> list[Source]:
        steps = []
        for item in file.items(node, "tasks"):
            self._count += 1
            if self._count > MAX_TASKS:
                message = f"the playbook has more than {MAX_TASKS:,} tasks"
                raise Problem(message, "split it", Position(str(self.playbook)), "too-large")
            with collected(self.problems, file.position(item)):
                steps += self._step(file, item, _pairs(file, item, "a task"), outer)
        return steps

    def _step(self, file: File, node: Node, pairs: Pairs, outer: Inherited) -> list[Source]:
        context = _inherit(file, pairs, outer)
        word = next((each for each in pairs if each in keywords.DIRECTIVES), None)
        if word is None:
            return [self._tasks.task(file, node, pairs, self.playbook.parent, context)]
        nodes = nodes_of(pairs)
        _check_words(file, pairs, (word, *keywords.DIRECTIVES[word].words), f"`{word}`", self.problems)
        if word == "block":
            return [BlockSource(*(self._steps(file, nodes.get(key), context) for key in ("block", "rescue", "always")))]
        place = file.position(nodes[word])
        args, applied = self._directive_arguments(file, word, nodes)
        if word.startswith("import_"):
            with located(place):
                rendered = {name: self._rendered(value, context) for name, value in args.items()}
                return self._load(file, word, rendered, context)
        own = file.variables(nodes.get("vars"))

        def load(rendered: dict[str, Any], turn: dict[str, Any]) -> Included:
            inner = self._fresh(self.playbook)
            inner._known, inner.problems, inner._count = self._known, [], 0
            around = _inherit(file, applied, outer._replace(parameters=outer.parameters | own | turn))
            around = around._replace(settings=around.settings | _settings(file, nodes, ("no_log",)))
            steps = inner._load(file, word, rendered, around)
            if inner.problems:
                raise Problems(inner.problems)
            return Included(steps, inner._handlers)

        name = file.data(nodes["name"]) if "name" in nodes else None
        return [Directive(name, word, place, args, context, read_loop(file, pairs), load)]

    def _directive_arguments(self, file: File, word: str, nodes: dict[str, Node]) -> tuple[dict[str, Any], Pairs]:
        """The arguments of an import, an include or a `meta`, and the keywords under its `apply`."""
        given, known = nodes[word], keywords.DIRECTIVES[word].arguments
        options = {} if isinstance(given.value, str) else nodes_of(file.pairs(given, f"`{word}`"))
        options |= nodes_of(file.pairs(nodes.get("args"), "`args`"))
        applied = _pairs(file, options.pop("apply", None), "`apply`") if "apply" in known else {}
        _check_words(file, applied, keywords.SHARED, "`apply`", self.problems)
        args = {name: file.data(item) for name, item in options.items()}
        if isinstance(given.value, str):
            args |= inline_arguments(file, given, known[0], known)
        for unknown in sorted(args.keys() - known):
            raise file.problem(given, f"dshplay's `{word}` has no '{unknown}'", f"it takes {', '.join(known)}")
        if not args.get(known[0]):
            raise file.problem(given, f"`{word}` needs a {known[0]}", "add one")
        if word == "meta" and args["action"] not in ("flush_handlers", "noop"):
            message = "dshplay's `meta` has only flush_handlers and noop"
            raise file.problem(given, message, "guard later tasks with `when`")
        return args, applied

    def _load(self, file: File, word: str, args: dict[str, Any], context: Inherited) -> list[Source]:
        if word.endswith("_role"):
            return [self._role(str(args["name"]), context, {"allow_duplicates": True, **args})]
        path = self._find(file, args["file"], context)
        with self._inside(path):
            tasks = self.reader.file(path)
            return self._steps(tasks, tasks.root, context._replace(search=(*context.search, path.parent)))

    def _entry(self, file: File, node: Node, outer: Inherited) -> list[RoleSource]:
        """Read an item of `roles` or `dependencies`. Any key that is no keyword is a parameter."""
        with collected(self.problems, file.position(node)):
            pairs = {"role": (node, node)} if isinstance(node.value, str) else _pairs(file, node, "a role")
            if not (named := pairs.get("role") or pairs.get("name")):
                raise file.problem(node, "this names no role", "add `role: NAME`")
            own = {name for name in pairs if name not in ("role", *keywords.SHARED) and not keywords.lacking(name)}
            _check_words(file, pairs, ("role", *keywords.SHARED, *own), "a role", self.problems)
            parameters = {name: file.data(pairs[name][1]) for name in own}
            context = _inherit(file, pairs, outer._replace(parameters=outer.parameters | parameters))
            given = {
                name: item.value for name, item in nodes_of(pairs).items() if name in (*own, "vars", "when", "tags")
            }
            return [self._role(str(self._rendered(file.data(named[1]), context)), context, {}, sorted(given.items()))]
        return []

    def _role_path(self, name: str, context: Inherited) -> Path:
        beside = [each.parent for each in context.search[:1]]
        places = [self.playbook.parent / "roles", *ansible_cfg.role_places(), *beside, self.playbook.parent]
        for place in places:
            if presence.is_dir(place / name):
                return Path(os.path.abspath(place / name))
        known = [each.name for place in places[:-1] for each in place.glob("[!.]*")]
        fix = did_you_mean(name, known, "put it in roles/ beside the playbook, or set roles_path in ansible.cfg")
        raise Problem(f"there is no role '{name}'", fix, rule="bad-playbook")

    def _role(self, name: str, outer: Inherited, options: dict[str, Any], given: Any = ()) -> RoleSource:
        path = self._role_path(name, outer)

        def files(folder: str) -> list[Path]:
            chosen = options.get(f"{folder}_from")
            found = files_named(path / folder, str(chosen or "main"), folder in ("vars", "defaults"))
            if chosen and not found:
                raise Problem(f"the role '{name}' has no {folder}/{chosen}", "check the name", rule="bad-playbook")
            return found

        defaults, variables = (
            {key: value for each in files(folder) for key, value in self.reader.variables(each).items()}
            for folder in ("defaults", "vars")
        )
        about = {"role_name": name, "ansible_role_name": name, "role_path": str(path)}

        def inside() -> Inherited:
            return outer._replace(
                defaults=outer.defaults | defaults,
                role_variables=outer.role_variables | variables | about,
                search=(path, path / "tasks", *outer.search),
            )

        dependencies: list[RoleSource] = []
        may_repeat = options.get("allow_duplicates", False)
        with self._inside(path / str(options.get("tasks_from", ""))):
            for file in map(self.reader.file, files("meta")):
                meta = nodes_of(file.pairs(file.root, "a role's meta"))
                if "allow_duplicates" in meta and "allow_duplicates" not in options:
                    may_repeat = meta["allow_duplicates"].value
                for each in file.items(meta.get("dependencies"), "`dependencies`"):
                    dependencies += self._entry(file, each, inside())
            for dependency in reversed(dependencies):
                defaults, variables = dependency.defaults | defaults, dependency.variables | variables
            context, steps = inside(), list[Source](dependencies)
            self._defaults |= defaults
            self._role_variables |= variables
            for file in map(self.reader.file, files("handlers")):
                self._handlers += self._read_handlers(file, file.root, context)
            steps += self._argument_checks(path, str(options.get("tasks_from", "main")), context)
            for file in map(self.reader.file, files("tasks")):
                steps += self._steps(file, file.root, context)
        identity = repr((path, options.get("tasks_from"), [*given]))
        return RoleSource(None if arguments.convert(bool, may_repeat) else identity, steps, defaults, variables)

    def _argument_checks(self, role: Path, entry_point: str, context: Inherited) -> list[Source]:
        for name in ("argument_specs", "main"):
            for file in map(self.reader.file, files_named(role / "meta", name, False)):
                if specs := nodes_of(file.pairs(file.root, "a role's meta")).get("argument_specs"):
                    from dshplay.playbook.role_arguments import checks  # start-up cost

                    always = context._replace(tags=(*context.tags, "always"))
                    return [
                        TaskSource("check the role's arguments", ModuleRef("assert"), place, args, {}, always)
                        for args, place in checks(file, specs, entry_point)
                    ]
        return []
