"""A playbook that would take without end, or wait for ever, is refused with a place, a fix and the limit."""

import os
import socket
import subprocess
import sys

import pytest

from dshplay.errors import Problem
from dshplay.playbook.inventory import Inventory
from dshplay.playbook.planner import Options
from dshplay.playbook.project import Project
from dshplay.playbook.reading import Reader

posix = pytest.mark.skipif(os.name == "nt", reason="needs FIFOs, devices and links")


def planned(directory, task, variables=(), play=""):
    """The arguments of a playbook's one task."""
    lines = ["- hosts: localhost", f"  {play}", "  vars:", *(f"    {each}" for each in variables), f"  tasks: [{task}]"]
    (directory / "play.yml").write_text("\n".join(lines))
    reader = Reader()
    (rollout,) = Project(directory / "play.yml", reader, Inventory(reader, ()), Options({})).rollouts()
    return rollout.batches[0][0][1].tasks[0].calls[0].args


def refusal(*args, **options):
    with pytest.raises(Problem) as caught:
        planned(*args, **options)
    said = str(caught.value)
    assert "play.yml:" in said and "fix: " in said, said
    return said


def chain(length, link, first="x"):
    return [f"v0: {first}", *(f"v{n + 1}: {link.replace('@', f'v{n}')}" for n in range(length))]


def test_400_chained_variables_work(tmp_path):
    assert planned(tmp_path, "debug: {msg: '{{ v400 }}'}", chain(400, "'{{ @ }}'")) == {"msg": "x"}


def test_a_default_makes_up_for_the_undefined_end_of_a_long_chain(tmp_path):
    variables = chain(200, "'{{ @ }}{{ v0 }}'", "'{{ missing }}'")
    assert planned(tmp_path, "debug: {msg: '{{ v200 | default(1) }}'}", variables) == {"msg": 1}


@pytest.mark.parametrize(
    ("length", "link", "first", "limit"),
    [
        (1100, "'{{ @ }}'", "x", "1,000 variables"),
        (40, "'{{ @ }}{{ @ }}'", "x", "64 MiB"),
        (40, "'{{ @ ~ @ }}'", "x", "64 MiB"),
        (40, "['{{ @ }}', '{{ @ }}']", "x", "1,000,000 values"),
        (40, "'{{ @ * @ }}'", "2", "4,000 digits"),
        (400, "['{{ @ }}']", "x", "100 deep"),
    ],
)
def test_variables_that_grow_without_bound_are_refused(tmp_path, length, link, first, limit):
    assert limit in refusal(tmp_path, "debug: {msg: '{{ v" + str(length) + " }}'}", chain(length, link, first))


@pytest.mark.parametrize(
    ("source", "limit"),
    [
        ("{{ 10**5000 }}", "4,000 digits"),
        ("{{ 9**(9**9) }}", "4,000 digits"),
        pytest.param("{{ " + "9" * 5000 + " }}", "4,000 digits", id="a long literal"),
        ("{{ range(10**12) | list }}", "100,000 numbers"),
        ("{{ 'x' * 10**12 }}", "64 MiB"),
        ("{{ [1] * 10**12 }}", "1,000,000 values"),
        ("{{ [['x' * 10**6] * 100] * 100 }}", "64 MiB"),
        ("{{ 'x' | center(10**12) }}", "64 MiB"),
        ("{{ 'x'.zfill(10**12) }}", "64 MiB"),
        ("{{ '%999999999999d' % 1 }}", "64 MiB"),
        ("{{ ('x' * 10**6) | replace('x', 'y' * 10**6) }}", "64 MiB"),
        ("{{ [1] | batch(10**12, 0) | list }}", "1,000,000 values"),
        ("{% for a in range(10**5) %}{% for b in range(10**5) %}{% endfor %}{% endfor %}", "1,000,000 turns"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "100 deep"),
        ("{% include 'itself.j2' %}", "100 deep"),
    ],
)
def test_an_expression_that_makes_too_much_is_refused(tmp_path, source, limit):
    (tmp_path / "itself.j2").write_text("{% include 'itself.j2' %}")
    assert limit in refusal(tmp_path, f'debug: {{msg: "{source}"}}')


@posix
@pytest.mark.parametrize("special", ["fifo", "socket", "/dev/zero"])
@pytest.mark.parametrize(
    ("task", "play"),
    [
        ("copy: {src: @, dest: out}", ""),
        ("template: {src: @, dest: out}", ""),
        ("""debug: {msg: "{{ lookup('file', '@') }}"}""", ""),
        ("""debug: {msg: "{% include '@' %}"}""", ""),
        ("import_tasks: @", ""),
        ("debug: {}", "vars_files: [@]"),
    ],
)
def test_only_regular_files_are_read(tmp_path, monkeypatch, special, task, play):
    monkeypatch.chdir(tmp_path)
    os.mkfifo("fifo")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("socket")
    assert "only regular files" in refusal(tmp_path, task.replace("@", special), play=play.replace("@", special))


@posix
@pytest.mark.parametrize(
    ("make", "said"),
    [(os.mkfifo, "is a FIFO"), (lambda path: path.symlink_to(".."), "links to a directory that holds")],
)
def test_a_directory_to_copy_holds_nothing_endless(tmp_path, make, said):
    (tmp_path / "tree/inner").mkdir(parents=True)
    make(tmp_path / "tree/inner/odd")
    assert f"odd {said}" in refusal(tmp_path, "copy: {src: tree, dest: out}")


@posix
def test_variables_can_come_from_a_pipe_that_the_shell_made(tmp_path):
    reading, writing = os.pipe()
    with open(writing, "w") as pipe:
        pipe.write("word: piped")
    with open(reading):
        play = f"vars_files: [/dev/fd/{reading}]"
        assert planned(tmp_path, "debug: {msg: '{{ word }}'}", play=play) == {"msg": "piped"}


def test_a_playbook_without_an_expression_does_not_import_jinja(tmp_path):
    (tmp_path / "play.yml").write_text(
        f"[{{hosts: localhost, vars: {{dsh_home: '{tmp_path}'}}, tasks: [debug: {{}}]}}]"
    )
    argv = [sys.executable, "-X", "importtime", "-m", "dshplay", "apply", "--check", tmp_path / "play.yml"]
    imported = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    assert "dshplay.language.expressions" in imported and "jinja2" not in imported
