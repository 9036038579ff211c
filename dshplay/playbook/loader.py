"""A playbook's structure: plays and tasks, with imports followed and every word checked."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, NamedTuple

from dshplay import resources
from dshplay.errors import Position, Problem, collected, did_you_mean, located
from dshplay.harness.syntax.document import Node
from dshplay.language import arguments
from dshplay.language.expressions import Scope, compiled
from dshplay.language.plan import ModuleRef
from dshplay.language.values import Expr, Templated, expressions_in
from dshplay.playbook import keywords
from dshplay.playbook.controller import LocalController
from dshplay.playbook.reading import File, Pairs, Reader
from dshplay.run import module

_MAX_IMPORT_DEPTH = 30
_MAX_TASKS = 50_000


class Setting(NamedTuple):
    value: Any
    position: Position


class Inherited(NamedTuple):
    """What a task takes from its play, and from the imports that lead to it."""

    when: tuple[Expr | bool, ...] = ()
    tags: frozenset[str] = frozenset()
    variables: dict[str, Any] = {}
    settings: dict[str, Setting] = {}


class TaskSource(NamedTuple):
    name: Any
    module: ModuleRef
    position: Position
    args: dict[str, Any] | Expr
    argument_positions: dict[str, Position]
    context: Inherited
    loop: Setting | None
    register: str | None
    notify: list[Setting]
    changed_when: list[Expr | bool]
    failed_when: list[Expr | bool]


class PlaySource(NamedTuple):
    name: Any
    playbook: Path
    position: Position
    settings: dict[str, Setting]
    variables: dict[str, Any]
    vars_files: list[Setting]
    tasks: list[TaskSource]
    handlers: list[TaskSource]


def find_module(name: str, directory: Path) -> ModuleRef | None:
    """Beside the playbook first, then among ours."""
    if not name.isidentifier() or name.startswith("_"):
        return None
    own = directory / "modules" / f"{name}.py"
    if own.is_file() and own.parent.resolve() != resources.MODULES.resolve():
        return ModuleRef(name, str(own), own.read_bytes())
    return ModuleRef(name) if name in module.names_in(resources.MODULES) else None


def _short(word: str) -> str:
    return word.removeprefix("ansible.builtin.")


class Loader:
    """Problems are gathered in `problems`, so that one run reports them all."""

    def __init__(self, reader: Reader, extra: dict[str, Any]) -> None:
        self.reader = reader
        self.extra = extra
        self.problems: list[Problem] = []
        self._modules: dict[tuple[str, Path], ModuleRef | None] = {}
        self._importing: list[Path] = []
        self._count = 0

    def plays(self, path: Path, inherited: Inherited | None = None) -> list[PlaySource]:
        file = self.reader.file(path)
        if file.value in (None, []):
            raise file.problem(file.root, "the playbook has no plays", "start one with `- hosts: localhost`")
        plays = []
        for node in file.items(file.root, "a playbook"):
            with collected(self.problems):
                pairs = {_short(name): pair for name, pair in file.pairs(node, "a play").items()}
                if "import_playbook" in pairs:
                    self._words(file, pairs, ("import_playbook", "name", "vars", "when", "tags"), "import_playbook")
                    context = self._inherit(file, pairs, inherited or Inherited())
                    plays += self._imported(
                        file, pairs["import_playbook"][1], path, context.variables, self.plays, context
                    )
                else:
                    plays.append(self._play(file, node, pairs, path, inherited or Inherited()))
        return plays

    def _words(self, file: File, pairs: Pairs, known: Any, what: str) -> None:
        for name, (key, _) in pairs.items():
            if name not in known and (instead := keywords.lacking(name)):
                raise file.problem(key, f"dshplay does not have Ansible's '{name}'", instead)
        file.refuse_unknown(pairs, tuple(known), what)

    def _inherit(self, file: File, pairs: Pairs, outer: Inherited) -> Inherited:
        nodes = {name: item for name, (_, item) in pairs.items()}
        tags = {
            tag.strip() for each in file.one_or_more(nodes.get("tags")) for tag in file.word(each, "a tag").split(",")
        }
        return Inherited(
            (*outer.when, *map(file.condition, file.one_or_more(nodes.get("when")))),
            outer.tags | tags,
            outer.variables | file.variables(nodes.get("vars")),
            outer.settings | _settings(file, nodes, ("become", "become_user", "no_log", "ignore_errors")),
        )

    def _imported(
        self, file: File, node: Node, playbook: Path, variables: dict[str, Any], load: Any, *args: Any
    ) -> Any:
        with located(file.position(node)):
            file.word(node, "the file to import")
            scope = Scope(
                {"playbook_dir": str(playbook.absolute().parent), **variables, **self.extra},
                LocalController(playbook, self.reader).lookup,
            )
            name = str(scope.render(file.data(node)))
            beside = Path(file.source.name).parent / name
            path = beside if beside.exists() else playbook.parent / name
            if path.resolve() in self._importing or len(self._importing) > _MAX_IMPORT_DEPTH:
                raise file.problem(node, f"{name} imports itself", "remove one of the imports")
            self._importing.append(path.resolve())
            try:
                return load(path, *args)
            finally:
                self._importing.pop()

    def _play(self, file: File, node: Node, pairs: Pairs, path: Path, outer: Inherited) -> PlaySource:
        self._words(file, pairs, keywords.PLAY, "a play")
        nodes = {name: item for name, (_, item) in pairs.items()}
        if "hosts" not in nodes or not nodes["hosts"].value:
            raise file.problem(node, "this play names no hosts", "add `hosts: localhost`")
        context = self._inherit(file, pairs, outer)
        variables = context.variables | outer.variables
        settings = _settings(
            file, nodes, ("hosts", "serial", "max_fail_percentage", "soak", "connection", "gather_facts")
        )
        vars_files = [
            Setting(file.data(each), file.position(each)) for each in file.one_or_more(nodes.get("vars_files"))
        ]
        known = dict(variables)
        for each in vars_files:
            if isinstance(each.value, str):
                with located(each.position):
                    known |= self.reader.variables(path.parent / each.value)
        tasks, handlers = (
            self._tasks(file, nodes.get(key), path, known, context._replace(variables={}))
            for key in ("tasks", "handlers")
        )
        name = file.data(nodes.get("name", nodes["hosts"]))
        return PlaySource(
            name, path, file.position(node), settings | context.settings, variables, vars_files, tasks, handlers
        )

    def _tasks(
        self, file: File, node: Node | None, playbook: Path, known: dict[str, Any], outer: Inherited
    ) -> list[TaskSource]:
        def load(path: Path, context: Inherited) -> list[TaskSource]:
            imported = self.reader.file(path)
            return self._tasks(imported, imported.root, playbook, known, context)

        tasks = []
        for item in file.items(node, "tasks"):
            self._count += 1
            if self._count > _MAX_TASKS:
                raise Problem(
                    f"the playbook has more than {_MAX_TASKS:,} tasks", "split it", Position(str(playbook)), "too-large"
                )
            with collected(self.problems, file.position(item)):
                pairs = {_short(name): pair for name, pair in file.pairs(item, "a task").items()}
                context = self._inherit(file, pairs, outer)
                if "import_tasks" in pairs:
                    self._words(file, pairs, ("import_tasks", *keywords.IMPORT), "import_tasks")
                    tasks += self._imported(
                        file, pairs["import_tasks"][1], playbook, known | context.variables, load, context
                    )
                else:
                    tasks.append(self._task(file, item, pairs, playbook.parent, context))
        return tasks

    def _module(self, file: File, node: Node, pairs: Pairs, directory: Path) -> ModuleRef:
        found = []
        for name, (key, _) in pairs.items():
            if name in keywords.TASK:
                continue
            if (name, directory) not in self._modules:
                self._modules[name, directory] = find_module(name, directory)
            if ref := self._modules[name, directory]:
                found.append(ref)
            elif instead := keywords.lacking(name):
                raise file.problem(key, f"dshplay does not have Ansible's '{name}'", instead)
            else:
                known = [
                    *module.names_in(resources.MODULES),
                    *module.names_in(directory / "modules"),
                    *keywords.TASK,
                    "import_tasks",
                ]
                fix = "indent it under the module" if found else "`dshplay doc` lists the modules"
                problem = f"'{name}' is neither a module nor a keyword"
                raise Problem(problem, did_you_mean(name, known, fix), file.position(key), "unknown-module")
        if not found:
            raise file.problem(node, "this task names no module", "add one; `dshplay doc` lists them")
        if len(found) > 1:
            raise file.problem(pairs[found[1].name][0], "this task names two modules", "start a new task with `- `")
        return found[0]

    def _task(self, file: File, node: Node, pairs: Pairs, directory: Path, context: Inherited) -> TaskSource:
        ref = self._module(file, node, pairs, directory)
        nodes = {name: item for name, (_, item) in pairs.items()}
        register = file.word(nodes["register"], "`register`") if "register" in nodes else None
        if register is not None and not register.isidentifier():
            raise file.problem(
                nodes["register"], f"'{register}' cannot be the name of a variable", "use letters, digits and _"
            )
        for name in context.variables.keys() & {"dsh_home", "dsh_profile", "dsh_bin", "dsh_accept"}:
            raise file.problem(node, f"'{name}' belongs to the whole play", "move these tasks to a play of their own")
        args, positions = self._arguments(file, ref, nodes, file.position(node))
        return TaskSource(
            file.data(nodes["name"]) if nodes.get("name") and nodes["name"].value is not None else None,
            ref,
            file.position(pairs[ref.name][0]),
            args,
            positions,
            context,
            _settings(file, nodes, ("loop",)).get("loop"),
            register,
            [Setting(file.data(each), file.position(each)) for each in file.one_or_more(nodes.get("notify"))],
            [file.condition(each) for each in file.one_or_more(nodes.get("changed_when"))],
            [file.condition(each) for each in file.one_or_more(nodes.get("failed_when"))],
        )

    def _arguments(
        self, file: File, ref: ModuleRef, nodes: dict[str, Node], place: Position
    ) -> tuple[Any, dict[str, Position]]:
        node, given = nodes[ref.name], file.pairs(nodes.get("args"), "`args`")
        if self.reader.offline and ref.source is not None:
            self.reader.skip(f"the module {ref.name} is code beside the playbook, and was not run", place)
            return {}, {}
        cls = module.load(ref)
        if isinstance(node.value, str) and cls.free_form:
            given[cls.free_form] = node, node
        elif isinstance(node.value, str):
            if (
                isinstance(whole := file.data(node), Expr)
                and re.fullmatch(r"\{\{.*\}\}", node.value.strip())
                and not given
            ):
                return whole, {}
            raise file.problem(node, "the arguments must be a mapping", "write `key: value`, not key=value")
        else:
            given |= file.pairs(node, "the arguments")
        args, positions = {}, {}
        problems = len(self.problems)
        for name, (key, item) in given.items():
            with collected(self.problems, file.position(key)):
                if isinstance(key.value, dict):
                    raise file.problem(node, "a value that starts with {{ must be quoted", 'write it as "{{ ... }}"')
                parameter = arguments.parameter_for(cls, name)
                name, wrap = parameter.name, arguments.expression_type(parameter.type)
                args[name] = file.expressions(item, wrap) if wrap else file.data(item, code=True)
                positions[name] = file.position(item)
                if not isinstance(args[name], Expr | Templated) and not (
                    parameter.fetch and isinstance(args[name], str)
                ):
                    with located(positions[name]):
                        arguments.convert_argument(cls, name, args[name])
                for expr in expressions_in(args[name]):
                    compiled(expr)
        if len(self.problems) > problems:
            raise self.problems.pop()
        arguments.require(cls, args)
        return args, positions


def _settings(file: File, nodes: dict[str, Node], names: tuple[str, ...]) -> dict[str, Setting]:
    return {name: Setting(file.data(nodes[name]), file.position(nodes[name])) for name in names if name in nodes}
