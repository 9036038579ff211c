"""Our reading and writing of the harness's files, against the harness's own."""

import os
from random import Random

import pytest
from support import CURRENT, generated, oracle

from dshplay.errors import Problem
from dshplay.harness import dotenv, versions
from dshplay.harness.composition import Layer, Tree
from dshplay.harness.patchfile import patches_of
from dshplay.harness.syntax import events
from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.editor import rewrite
from dshplay.harness.syntax.values import same
from dshplay.harness.syntax.writer import dump

SEEDS = range(int(os.environ.get("FUZZ_ROUNDS", 1000)))


@pytest.fixture(params=["libyaml", "pure Python"])
def parser(request, monkeypatch):
    if request.param == "pure Python":
        monkeypatch.setattr(events, "PARSERS", (events.LenientParser,))


def read(content):
    try:
        return patches_of(parse("patch.yml", content))
    except Problem:
        return None


def test_generated_files_are_read_as_the_harness_reads_them(harnesses, parser):
    files = [generated.patch_file(Random(seed)) for seed in SEEDS]
    for content, expected in zip(files, oracle.ask(harnesses[CURRENT], "read", files), strict=True):
        assert expected is not None, content.decode()
        assert same(read(content), expected), content.decode()


def test_damaged_files_are_accepted_and_refused_as_the_harness_does(harnesses, version, parser):
    files = [generated.damaged(Random(seed), generated.patch_file(Random(seed))) for seed in SEEDS]
    answers = oracle.ask(harnesses[version], "read", files)
    assert len(files) / 4 < answers.count(None) < len(files) * 3 / 4
    for content, expected in zip(files, answers, strict=True):
        assert same(read(content), expected), content.decode()


def test_layers_compose_as_the_harness_composes_them(harnesses, version):
    stacks = [[generated.patch_file(Random(f"{seed}/{layer}")) for layer in range(3)] for seed in SEEDS]
    for stack, expected in zip(stacks, oracle.ask(harnesses[version], "compose", stacks), strict=True):
        tree = Tree(Layer("bundle", "", None, read(content)) for content in stack)
        assert same(tree.composed(), expected), b"\n=====\n".join(stack).decode()


def test_an_edited_file_means_to_the_harness_what_was_intended(harnesses, parser):
    results, intended = [], []
    for seed in SEEDS:
        random = Random(seed)
        content = generated.patch_file(random)
        document = parse("patch.yml", content)
        intended.append(generated.edited(random, document.value))
        try:
            results.append(rewrite(document, intended[-1]))
        except Problem:
            pytest.fail(f"{content.decode()}\n{document.value}\n{intended[-1]}")
    for content, value, found in zip(results, intended, oracle.ask(harnesses[CURRENT], "read", results), strict=True):
        assert same(found, value), content.decode()


@pytest.mark.slow_but("libyaml")
def test_adding_a_row_and_removing_it_gives_back_the_bytes(parser):
    for seed in SEEDS:
        random = Random(seed)
        content = generated.patch_file(random)
        document = parse("patch.yml", content)
        added = rewrite(document, [*document.value, {"id": "added", "config": generated.value(random)}])
        assert rewrite(parse("patch.yml", added), document.value) == content, added.decode()


def test_every_awkward_scalar_is_written_so_that_the_harness_reads_it_back(harnesses):
    values = [[{"id": "x", "config": {"v": each, "list": [each], str(each): 1}}] for each in generated.SCALARS]
    files = [dump(value).encode() for value in values] + [rewrite(parse("p", b"[ ]"), value) for value in values]
    for found, value in zip(oracle.ask(harnesses[CURRENT], "read", files), values * 2, strict=True):
        assert same(found, value)


def test_env_files_are_read_and_written_as_node_reads_them(harnesses):
    base = '# note\nA=1\nexport B = \'x y\' # why\nC="l1\\nl2"\nD=`a\nb`\r\nE=a#b\nF=\n  G="open\nH=last'
    wanted = [each for each in generated.AWKWARD if "\r" not in each and "\0" not in each] + [
        "a'b\"c",
        "a'b`c",
        "a\\nb",
    ]
    texts = [
        base,
        *(dotenv.with_value(base.replace('"open', "x"), name, each, "\n") for each in wanted for name in "BFHZ"),
    ]
    found = oracle.ask(harnesses[CURRENT], "env", texts)
    assert found == [dotenv.values(text) for text in texts]
    assert [values[name] for values, name in zip(found[1:], "BFHZ" * len(wanted), strict=True)] == [
        each for each in wanted for _ in "BFHZ"
    ]


def test_version_ranges_are_judged_as_the_harness_judges_them(harnesses):
    bounds = ["0", "0.2", "0.2.x", "0.2.0", "0.2.1", "0.2.1-rc.1", "0.2.1-rc.10", "0.1.5-rc.1", "0.0.3", "1.0.0", "*"]
    ranges = [operator + bound for operator in ("", "^", "~", ">", ">=", "<", "<=", "= ") for bound in bounds]
    ranges += [
        "",
        "latest",
        ">=0.1.0 <0.3.0",
        "^0.1.0 || ^0.2.0",
        "0.1 - 0.2",
        "0.2.1 - 0.3.0",
        "0.1.0 - 0.2.0",
        "v0.2.1",
    ]
    pairs = [[each, text] for each in ("0.2.1-rc.2", "0.2.1", "0.2.0-rc.1", "0.1.5-rc.1", "1.2.0") for text in ranges]
    expected = oracle.ask(harnesses[CURRENT], "fits", pairs)
    assert [pair for pair, fits in zip(pairs, expected, strict=True) if versions.satisfies(*pair) != fits] == []
