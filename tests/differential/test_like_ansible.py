"""Each playbook and expression here must come to what ansible-core 2.19 made of it. `make record-ansible` asks it anew."""

import importlib
import json
import os

import pytest
from support import differential, lacking

from dshplay.playbook import keywords

RECORDED = json.loads(differential.RECORDED.read_text())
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
    assert outcome == expected, output


@pytest.mark.parametrize("through_wire", WIRES)
def test_expressions_have_the_same_values(through_wire):
    sources = [each for each in differential.expressions() if RECORDED[each] is not None]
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


def test_every_word_and_filter_has_a_case():
    from dshplay.language.filters import FILTERS

    playbooks = "".join(text for case in CASES for text in case.files.values())
    words = {*keywords.PLAY, *keywords.TASK, *keywords.DIRECTIVES} - {"soak", "become_user"}
    assert [word for word in words if f"{word}:" not in playbooks] == []
    assert [name for name in FILTERS if name not in "".join(differential.expressions())] == []
