"""Reads one task: its module, its arguments and its loop."""

import re
from pathlib import Path
from typing import Any

from dshplay import resources
from dshplay.errors import Position, Problem, Problems, collected, did_you_mean, located
from dshplay.harness.syntax.document import Node
from dshplay.language import arguments
from dshplay.language.arguments import Duration
from dshplay.language.expressions import compiled
from dshplay.language.plan import SET_FACT, Loop, ModuleRef
from dshplay.language.values import Expr, Templated, expressions_in, is_pending
from dshplay.playbook import keywords
from dshplay.playbook.reading import File, Pairs, nodes_of, text_value
from dshplay.playbook.sources import Inherited, TaskSource
from dshplay.run import module
from dshplay.system import presence

_WORD = r"""(?:\{\{.*?\}\}|\{%.*?%\}|"(?:[^"\\]|\\.)*"|'[^']*'|\S)+"""
_INLINE_OPTIONS = ("chdir", "creates", "removes", "executable", "stdin", "stdin_add_newline", "strip_empty_ends")


def find_module(name: str, directory: Path) -> ModuleRef | None:
    """Beside the playbook first, then among ours."""
    if not name.isidentifier() or name.startswith("_"):
        return None
    own = directory / "modules" / f"{name}.py"
    if presence.is_file(own) and own.parent.resolve() != resources.MODULES.resolve():
        return ModuleRef(name, str(own), own.read_bytes())
    return ModuleRef(name) if name in module.built_in_names() else None


def inline_arguments(file: File, node: Node, free_form: str | None, names: Any = None) -> dict[str, Any]:
    """Read `key=value` words. With a `free_form` argument only the given `names` are keys, and it gets the rest."""
    given: dict[str, str] = {}

    def take(word: re.Match[str]) -> str:
        name, equals, value = word[0].partition("=")
        if not (equals and name.isidentifier() and (names is None or name in names)):
            return word[0]
        given[name] = value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"" else value
        if not free_form:
            escapes = {"n": "\n", "t": "\t", "r": "\r"}
            given[name] = re.sub(r"""\\([ntr\\"'])""", lambda found: escapes.get(found[1], found[1]), given[name])
        return ""

    rest = re.sub(_WORD, take, node.text, flags=re.DOTALL) if "=" in node.text else node.text
    if rest.strip() and not free_form:
        raise file.problem(node, "the arguments must be a mapping", "write `key: value`")
    if rest.strip() and free_form:
        if not given:
            return {free_form: file.data(node)}
        given[free_form] = rest.strip()
    return {name: text if node.tag else text_value(text, file.position(node)) for name, text in given.items()}


def read_loop(file: File, pairs: Pairs) -> Loop | None:
    words = [word for word in pairs if word in keywords.LOOPS]
    if not words:
        return None
    if len(words) > 1:
        raise file.problem(pairs[words[1]][0], "this task has two loops", "keep one")
    control = file.pairs(pairs["loop_control"][1], "`loop_control`") if "loop_control" in pairs else {}
    file.refuse_unknown(control, keywords.LOOP_CONTROL, "`loop_control`")
    node, given = pairs[words[0]][1], {name: file.data(item) for name, (_, item) in control.items()}
    names = {key: file.variable_name(item, key) for key, (_, item) in control.items() if key.endswith("_var")}
    return Loop(
        file.data(node),
        file.position(node),
        words[0].partition("_")[2],
        names.get("loop_var", "item"),
        names.get("index_var", ""),
        arguments.convert(bool, given.get("extended", False)),
        given.get("label"),
        arguments.convert(Duration, given.get("pause", 0)),
        next((folder for word, folder in keywords.FOLDERS.items() if word in pairs), "files"),
    )


class TaskLoader:
    def __init__(self) -> None:
        self._modules: dict[tuple[str, Path], ModuleRef | None] = {}

    def _module(self, file: File, node: Node, pairs: Pairs, directory: Path) -> ModuleRef:
        found: list[ModuleRef] = []
        problems = []
        for name, (key, _) in pairs.items():
            if name in keywords.TASK:
                continue
            if (name, directory) not in self._modules:
                self._modules[name, directory] = find_module(name, directory)
            if ref := self._modules[name, directory]:
                found.append(ref)
            elif instead := keywords.lacking(name):
                problems.append(file.problem(key, f"dshplay does not have Ansible's '{name}'", instead))
            elif not found and (instead := keywords.lacking_module(name)):
                message = f"dshplay does not have Ansible's module '{name}'"
                problems.append(Problem(message, instead, file.position(key), "unknown-module"))
            else:
                known = [*module.built_in_names(), *module.names_in(directory / "modules")]
                fix = "indent it under the module" if found else "`dshplay doc` lists the modules"
                fix = did_you_mean(name, [*known, *keywords.TASK, *keywords.DIRECTIVES], fix)
                message = f"'{name}' is neither a module nor a keyword"
                problems.append(Problem(message, fix, file.position(key), "unknown-module"))
        if problems:
            raise Problems(problems)
        if not found:
            raise file.problem(node, "this task names no module", "add one; `dshplay doc` lists them")
        if len(found) > 1:
            raise file.problem(pairs[found[1].name][0], "this task names two modules", "start a new task with `- `")
        return found[0]

    def task(self, file: File, node: Node, pairs: Pairs, directory: Path, context: Inherited) -> TaskSource:
        ref = self._module(file, node, pairs, directory)
        nodes = nodes_of(pairs)
        args, positions = self._arguments(file, ref, nodes, file.position(node))
        changed_when, failed_when, until = (
            [file.condition(each) for each in file.one_or_more(nodes.get(word))]
            for word in ("changed_when", "failed_when", "until")
        )
        return TaskSource(
            file.data(nodes["name"]) if nodes.get("name") and nodes["name"].value is not None else None,
            ref,
            file.position(pairs[ref.name][0]),
            args,
            positions,
            context,
            read_loop(file, pairs),
            file.variable_name(nodes["register"], "`register`") if "register" in nodes else None,
            changed_when,
            failed_when,
            until,
        )

    def _facts(self, file: File, node: Node) -> dict[str, Any]:
        given = inline_arguments(file, node, None) if isinstance(node.value, str) else file.data(node)
        tree = given.tree if isinstance(given, Templated) else given
        if not (tree and isinstance(tree, dict)):
            raise file.problem(node, "`set_fact` needs a mapping", "write `name: value`")
        facts = {name: value for name, value in tree.items() if name != "cacheable"}
        return {"facts": Templated(facts)}

    def _arguments(
        self, file: File, ref: ModuleRef, nodes: dict[str, Node], place: Position
    ) -> tuple[Any, dict[str, Position]]:
        node, given = nodes[ref.name], file.pairs(nodes.get("args"), "`args`")
        if file.reader.offline and ref.source is not None:
            file.reader.skip(f"the module {ref.name} is code beside the playbook, and was not run", place)
            return {}, {}
        if ref == SET_FACT:
            return self._facts(file, node), {}
        cls: Any = module.load(ref)
        inline = {}
        if not isinstance(node.value, str):
            given |= file.pairs(node, "the arguments")
        elif cls.free_form:
            inline = inline_arguments(file, node, cls.free_form, {*_INLINE_OPTIONS} & {*arguments.parameters(cls)})
        elif re.fullmatch(r"\{\{.*\}\}", node.value.strip()) and not (given or node.tag):
            return file.data(node), {}
        else:
            inline = inline_arguments(file, node, None)
        args, positions = {}, {}
        problems: list[Problem] = []
        for written, (key, item) in (given | dict.fromkeys(inline, (node, node))).items():
            with collected(problems, file.position(key)):
                if isinstance(key.value, dict):
                    raise file.problem(node, "a value that starts with {{ must be quoted", 'write it as "{{ ... }}"')
                parameter = arguments.parameter_for(cls, written)
                name, wrap = parameter.name, arguments.expression_type(parameter.type)
                positions[name] = file.position(item)
                if written in inline:
                    value = inline[written]
                    text = str(value.source if isinstance(value, Expr) else value)
                    args[name] = Expr(text, positions[name], "condition", wrap) if wrap else value
                else:
                    args[name] = file.expressions(item, wrap) if wrap else file.data(item, code=True)
                if not is_pending(args[name]) and not (parameter.fetch and isinstance(args[name], str)):
                    with located(positions[name]):
                        arguments.convert_argument(cls, name, args[name])
                for expr in expressions_in(args[name]):
                    compiled(expr)
        if problems:
            raise Problems(problems)
        arguments.require(cls, args)
        return args, positions
