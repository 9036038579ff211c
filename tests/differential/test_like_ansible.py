"""Each playbook and expression here must come to what ansible-core 2.22 made of it. `make record-ansible` asks it anew.

differences.yml names those that dshplay refuses, and those in which it differs on purpose.
"""

import importlib
import json
import os

import pytest
import yaml
from support import differential, lacking

RECORDED = json.loads(differential.RECORDED.read_text())
DIFFERENCES = yaml.safe_load(differential.DIFFERENCES.read_text())
CASES = list(differential.cases())
# Those that `make test` also sends through the wire.
SAMPLE = ("include_over_result", "check_registered_command", "run_once", "vars_files_by_fact", "delegate_to")
WIRES = [False, pytest.param(True, marks=pytest.mark.slow)]


@pytest.fixture(autouse=True, scope="module")
def ready_to_fork():
    for name in ("cli.apply", "cli.display", "fleet.rollout", "run.play", "change.cutover", "language.jinja"):
        importlib.import_module(f"dshplay.{name}")
    umask = os.umask(0o022)
    yield
    os.umask(umask)


def _runs():
    for case in CASES:
        yield pytest.param(case, False, id=case.name)
        yield pytest.param(case, True, id=f"{case.name}-wire", marks=[] if case.name in SAMPLE else [pytest.mark.slow])


@pytest.mark.parametrize(("case", "through_wire"), list(_runs()))
def test_a_playbook_comes_to_the_same(case, through_wire):
    if "owner:" in case.files["site.yml"] and os.geteuid():
        lacking("root")
    expected = dict(RECORDED[case.name])
    assert expected.pop("digest") == case.digest, "this case has changed; run `make record-ansible`"
    outcome, output = differential.with_dshplay(case, through_wire)
    if not (difference := DIFFERENCES.get(case.name)):
        assert outcome == expected, output
    elif "refused" in difference:
        assert expected["succeeds"] and difference["refused"] in output
        assert (outcome["succeeds"], outcome["said"], outcome["changed"]) == (False, {}, {})
    else:
        assert expected != outcome == expected | difference["outcome"], output


@pytest.mark.parametrize("through_wire", WIRES)
def test_expressions_have_the_same_values(through_wire):
    sources = [each for each in differential.expressions() if RECORDED[each] is not None and each not in DIFFERENCES]
    if through_wire:  # what is left to a host must name only defined variables, even in a branch that is not taken
        sources.remove("true | ternary('a', nope)")
    # A fact makes the host evaluate it.
    case = differential.case_of_expressions(sources, "0 if not ansible_system else " if through_wire else "")
    outcome, output = differential.with_dshplay(case, through_wire)
    assert len(said := outcome["said"].get("localhost", [])) == len(sources), output[-4000:]
    assert [
        (each, value, RECORDED[each])
        for each, value in zip(sources, said, strict=True)
        if json.dumps(value, sort_keys=True) != json.dumps(RECORDED[each], sort_keys=True)
    ] == []


@pytest.mark.parametrize("source", [each for each in differential.expressions() if RECORDED[each] is None])
def test_an_expression_that_ansible_refuses_is_refused(source):
    assert differential.with_dshplay(differential.case_of_expressions([source]))[0]["said"] == {}


@pytest.mark.parametrize("source", [each for each in differential.expressions() if each in DIFFERENCES])
def test_an_expression_that_differs_is_refused_or_listed(source):
    outcome, output = differential.with_dshplay(differential.case_of_expressions([source]))
    assert (value := outcome["said"].get("localhost", [None])[0]) != RECORDED[source]
    if "refused" in DIFFERENCES[source]:
        assert value is None and DIFFERENCES[source]["refused"] in output
    else:
        assert value == [DIFFERENCES[source]["value"]]


def test_the_manual_lists_each_difference_that_is_not_refused():
    page = (differential.HERE.parents[1] / "docs/from-ansible.md").read_text()
    listed = " ".join(page.partition("## Where it differs on purpose")[2].split())
    assert DIFFERENCES.keys() <= RECORDED.keys()
    assert [name for name, each in DIFFERENCES.items() if "refused" not in each and each["listed"] not in listed] == []
