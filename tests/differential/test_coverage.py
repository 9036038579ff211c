"""Whatever dshplay accepts of Ansible's language is used by a case on which the two agree."""

import inspect
import json
import re
import typing
from functools import cache

import jinja2
import yaml
from jinja2 import nodes
from support import differential

from dshplay.language import arguments, facts, filters, jinja_tests, lookups, sandbox
from dshplay.language.plan import ModuleRef
from dshplay.playbook import controller, keywords
from dshplay.playbook.variables import Options
from dshplay.run import module

RECORDED = json.loads(differential.RECORDED.read_text())
DIFFERENCES = yaml.safe_load(differential.DIFFERENCES.read_text())
MODULES = {name: module.load(ModuleRef(name)) for name in module.built_in_names() if not name.startswith("dsh_")}
# Ansible has none of these, so it cannot judge them.
OUR_OWN = {
    *("play soak", "variable dsh_home", "set_fact facts", "template source_file", "lookup file default"),
    *("command env", "command timeout", "command responses", "shell env", "shell timeout"),
}
CONDITIONS = ("when", "changed_when", "failed_when", "until", "that", "var")


def _listed(value):
    return value if isinstance(value, list) else [] if value is None else [value]


def _in_call(name, given):
    given = dict(re.findall(r"(\w+)=(\S*)", given)) if isinstance(given, str) else given or {}
    for key, value in given.items():
        yield from (f"{name} {key}", f"{name} {key}={value}")


def _in_task(task):
    task = {key.rpartition(".")[2]: value for key, value in task.items()}
    name = next(key for key in task if key in MODULES or key in keywords.DIRECTIVES)
    yield from (f"{'task' if name in MODULES or key in keywords.LOOPS else name} {key}" for key in task)
    yield from _in_call("loop_control", task.get("loop_control"))
    yield name
    if name == "block":
        for inner in (inner for key in ("block", "rescue", "always") for inner in task.get(key, ())):
            yield from _in_task(inner)
        return
    if name in keywords.DIRECTIVES and isinstance(task[name], str):
        yield f"{name} argument {keywords.DIRECTIVES[name].arguments[0]}"
    prefix = name if name in MODULES else f"{name} argument"
    for given in (task[name], task.get("args")):
        yield from _in_call(prefix, given)
    if isinstance(task[name], dict):  # a loop may try several choices
        for key in (key for key, value in task[name].items() if value == "{{ item }}"):
            yield from (f"{prefix} {key}={item}" for item in _listed(task.get("loop")))


def _in_list(items):
    for item in items:
        if "hosts" in item or "import_playbook" in item:
            yield from (f"{'play' if 'hosts' in item else 'import_playbook'} {key}" for key in item)
            for key in ("pre_tasks", "tasks", "post_tasks", "handlers"):
                yield from _in_list(item.get(key, ()))
        else:
            yield from _in_task(item)


def _templates(value, is_condition=False):
    if isinstance(value, str):
        yield "{{ " + value + " }}" if is_condition and "{{" not in value else value
    elif isinstance(value, list | dict):
        for key, item in value.items() if isinstance(value, dict) else ((None, each) for each in value):
            yield from _templates(item, key in CONDITIONS if key else is_condition)


def _in_use_of(kind, name, node):
    yield f"{kind} {name}"
    yield from (f"{kind} {name} {each.key}" for each in node.kwargs)
    function = {"filter": filters.FILTERS, "test": jinja_tests.TESTS}.get(kind, {}).get(name)
    yield from (f"{kind} {name} {each}" for each in _parameters(function)[: len(node.args)])


def _in_template(source):
    tree = jinja2.Environment().parse(source.replace("\\", "\\\\") if "#jinja2" not in source else "")
    yield from (f"variable {node.name}" for node in tree.find_all(nodes.Name))
    for node in tree.find_all((nodes.Filter, nodes.Test)):
        yield from _in_use_of(type(node).__name__.lower(), node.name, node)
        if node.name in ("map", "select") and node.args:
            yield f"{'filter' if node.name == 'map' else 'test'} {node.args[0].value}"
    for node in tree.find_all(nodes.Call):
        if getattr(node.node, "name", "") in ("lookup", "query", "q"):
            yield from _in_use_of("lookup", node.args[0].value, node)
            yield from (f"lookup * {each.key}" for each in node.kwargs)


def _in_case(case):
    for path, text in case.files.items():
        if path.endswith(".j2"):
            yield from _in_template(text)
        elif path.endswith(".yml"):
            value = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
            yield from _in_list(value if isinstance(value, list) else ())
            yield from (word for source in _templates(value) if "{" in source for word in _in_template(source))


@cache
def used():
    cases = [case for case in differential.cases() if case.name not in DIFFERENCES and RECORDED[case.name]["succeeds"]]
    sources = [each for each in differential.expressions() if each not in DIFFERENCES and RECORDED[each] is not None]
    words = {word for case in cases for word in _in_case(case)}
    return words | {word for source in sources for word in _in_template("{{ " + source + " }}")}


def without_a_case(accepted):
    return sorted({*accepted} - used() - OUR_OWN)


def _parameters(function):
    """The names after the value itself, of a function that dshplay defines."""
    if not getattr(function, "__module__", "").startswith("dshplay"):
        return []
    named = list(inspect.signature(function).parameters.values())[1:]
    return [each.name for each in named if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


def test_there_are_enough_cases():
    assert len([*differential.cases()]) >= 200 and len(differential.expressions()) >= 200


def test_every_keyword_has_a_case_in_each_place_that_takes_it():
    accepted = [f"play {word}" for word in keywords.PLAY] + [f"task {word}" for word in (*keywords.TASK, "listen")]
    accepted += [f"import_playbook {word}" for word in keywords.IMPORT_PLAYBOOK]
    accepted += [f"loop_control {word}" for word in keywords.LOOP_CONTROL]
    for name, directive in keywords.DIRECTIVES.items():
        accepted += [f"{name} {word}" for word in directive.words if word not in keywords.LOOPS]
        accepted += [f"{name} argument {word}" for word in directive.arguments]
    assert without_a_case(accepted) == []


def test_every_module_argument_alias_and_choice_has_a_case():
    accepted = [*MODULES]
    for name, cls in MODULES.items():
        for each in arguments.parameters(cls).values():
            accepted += [f"{name} {word}" for word in (each.name, *each.aliases)]
            literals = [kind for kind in arguments.alternatives(each.type) if typing.get_origin(kind) is typing.Literal]
            accepted += [f"{name} {each.name}={choice}" for kind in literals for choice in typing.get_args(kind)]
    assert without_a_case(accepted) == []


def test_every_filter_and_test_has_a_case_with_each_of_its_arguments():
    jinja = sandbox.Sandbox()
    accepted = [f"filter {name}" for name in jinja.filters.complete() if not name.startswith("_")]
    accepted += [f"test {name}" for name in jinja.tests.complete()]
    for kind, table in (("filter", filters.FILTERS), ("test", jinja_tests.TESTS)):
        # Another name for a function needs no cases for its arguments.
        for name in {function: name for name, function in reversed(table.items())}.values():
            accepted += [f"{kind} {name} {each}" for each in _parameters(table[name])]
    assert without_a_case(accepted) == []


def test_every_lookup_has_a_case_with_each_of_its_options():
    accepted = [f"lookup {name}" for name in (*lookups.PURE, *controller.LOOKUPS, "template", "vars")]
    accepted += [f"lookup {name} {option}" for name, options in controller.LOOKUPS.items() for option in options]
    accepted += [f"lookup sequence {option}" for option in lookups.SEQUENCE_OPTIONS]
    accepted += ["lookup template template_vars", "lookup vars default", "lookup * errors", "lookup * wantlist"]
    assert without_a_case(accepted) == []


def test_every_fact_and_special_variable_has_a_case():
    names = [*facts.NAMES, *Options({}).as_variables(), *sandbox.Sandbox().globals]
    assert without_a_case(f"variable {name}" for name in names) == []
