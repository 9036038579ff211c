import pytest

from dshplay.errors import Problem
from dshplay.harness.syntax.document import parse
from dshplay.harness.syntax.editor import rewrite
from dshplay.harness.syntax.values import Js

ROW = {"id": "b", "disabled": True}


def edit(text, value, name="patch.yml"):
    return rewrite(parse(name, text.encode()), value).decode()


@pytest.mark.parametrize(
    ("before", "value", "after"),
    [
        ("# stock\n[]\n", [ROW], "# stock\n- id: b\n  disabled: true\n"),
        ("[] # none\n", [ROW], "[{id: b, disabled: true}] # none\n"),
        ("\ufeff- id: a\r\n", [{"id": "a"}, ROW], "\ufeff- id: a\r\n- id: b\r\n  disabled: true\r\n"),
        ("- id: a", [{"id": "a"}, ROW], "- id: a\n- id: b\n  disabled: true"),
        ("# one\n- id: a\n# two\n- id: c\n", [{"id": "c"}], "# one\n# two\n- id: c\n"),
        ("# one\n- id: a # last\n", [], "# one\n[]\n"),
        (
            "- id: a\n  config: {x:   1,  y: 'k'}  # why\n",
            [{"id": "a", "config": {"x": 2, "y": "on"}}],
            "- id: a\n  config: {x:   2,  y: 'on'}  # why\n",
        ),
        (
            "- id: a\n  config: # why\n",
            [{"id": "a", "config": {"x": Js("a ? b : c")}}],
            "- id: a\n  config: # why\n    x: !!js 'a ? b : c'\n",
        ),
        ("- disabled: true\n  id: a\n", [{"id": "a"}], "- id: a\n"),
        ('[{"id": "a"}]', [{"id": "a", "disabled": Js("x")}], '[{"id": "a", "disabled": {"__jsExpr": "x"}}]'),
        ("- a: 010\n  b: ~\n  c: 1\n", [{"a": 10, "b": None, "c": True}], "- a: 010\n  b: ~\n  c: true\n"),
        ("- a: x\n", [{"a": "one\ntwo\n"}], "- a: |\n    one\n    two\n"),
        # An edit never reaches another row through an alias, from either end.
        ("- a: &s {x: 1}\n- b: *s\n", [{"a": {"x": 2}}, {"b": {"x": 1}}], "- a: &s {x: 2}\n- b:\n    x: 1\n"),
        ("- a: &s {x: 1}\n- b: *s\n", [{"a": {"x": 1}}, {"b": {"x": 2}}], "- a: &s {x: 1}\n- b:\n    x: 2\n"),
        ("- id: a\n  c: &s 5\n- id: b\n  c: *s\n", [{"id": "b", "c": 5}], "- id: b\n  c: 5\n"),
        ("- a: &s 5\n- b: *s\n  c: 1\n", [{"a": 5}, {"b": 5, "c": 2}], "- a: &s 5\n- b: *s\n  c: 2\n"),
    ],
)
def test_splices(before, value, after):
    assert edit(before, value) == after


def test_json_keeps_its_indentation():
    before = '{\n\t"a": {},\n\t"b": [\n\t\t"x"\n\t]\n}\n'
    after = '{\n\t"a": {\n\t\t"k": "v"\n\t},\n\t"b": [\n\t\t"x",\n\t\t"y"\n\t]\n}\n'
    assert edit(before, {"a": {"k": "v"}, "b": ["x", "y"]}, "package.json") == after
    assert edit(after, {"a": {}, "b": ["x"]}, "package.json") == before


def test_bytes_that_are_not_utf8_survive():
    comment = "# 注释\n".encode("gbk")
    assert rewrite(parse("p", comment + b"[]\n"), [{"id": "a"}]) == comment + b"- id: a\n"


def test_no_row_is_added_where_the_harness_would_read_it_into_another_list():
    with pytest.raises(Problem, match="wrong list"):
        edit("- id: a\n  inject:\n    -\n", [{"id": "a", "inject": [None]}, ROW])
