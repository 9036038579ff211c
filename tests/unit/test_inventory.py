import pytest

from dshplay.errors import Problem
from dshplay.playbook.inventory import Inventory
from dshplay.playbook.reading import Reader

HOSTS = """
all:
  vars: {level: all, a: all}
  hosts: {lone: }
  children:
    prod:
      vars: {level: prod, b: prod}
      children:
        web:
          vars: {level: web}
          hosts:
            web[01:03]:
            db:2222: {level: host}
    canary:
      hosts: {web02: }
"""


@pytest.fixture
def load(tmp_path):
    def load(content=HOSTS, **files):
        for name, text in (files | {"hosts.yml": content}).items():
            path = tmp_path / name.replace("__", "/")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return Inventory(Reader(), (str(tmp_path / "hosts.yml"),))

    return load


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("all", "lone web02 web01 web03 db"),
        ("prod:!canary", "web01 web03 db"),
        ("web,&canary", "web02"),
        ("!prod", "lone"),
        ("ungrouped", "lone"),
        ("web0*", "web01 web02 web03"),
        ("~web0[13]", "web01 web03"),
        ("web[1:2]", "web02 web03"),
        ("web[-1]", "db"),
        ("localhost", "localhost"),
    ],
)
def test_patterns(load, pattern, names):
    assert [host.name for host in load().select(pattern)] == names.split()


def test_precedence(load, tmp_path):
    inventory = load(
        group_vars__all="a: file\nb: file",
        group_vars__prod__main="c: prod",
        play__group_vars__prod="c: play",
        host_vars__web01="level: mine",
    )
    assert [inventory.hosts[name].variables()["level"] for name in ("lone", "web02", "db", "web01")] == [
        "all",
        "web",
        "host",
        "mine",
    ]
    variables = inventory.hosts["db"].variables(tmp_path / "play")
    assert [variables[name] for name in ("a", "b", "c", "ansible_port", "group_names")] == [
        "file",
        "file",
        "play",
        2222,
        ["prod", "web"],
    ]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", " \r\n"),
        lambda text: text.replace("\n", "\r"),
        str.strip,
    ],
)
def test_as_editors_save_it(load, saved):
    assert load(saved(HOSTS)).members() == load().members()


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (HOSTS.encode("utf-16"), "UTF-16"),
        ("all: {hosts: {é: }}".encode("latin-1"), "not UTF-8"),
        ("all: {Hosts: {a: }}", "did you mean 'hosts'"),
        ("ALL: {hosts: {a: }}", "case-sensitive"),
        ("all: {hosts: {a: {Ansible_Host: b}}}", "case-sensitive"),
        ("all: {hosts: {a: {ansible_hots: b}}}", "did you mean 'ansible_host'"),
        ("all: {hosts: {a: {ansible_password: b}}}", "does not use"),
        ("all: {hosts: [a]}", "must be a mapping"),
        ("all: {hosts: {'-oProxyCommand=x': }}", "not a host's name"),
        ("a: {children: {b: {children: {a: }}}}", "its own ancestor"),
    ],
)
def test_mistakes_are_named(load, content, said):
    with pytest.raises(Problem) as caught:
        [host.variables() for host in load(content).hosts.values()]
    assert said in str(caught.value) and "hosts.yml:" in str(caught.value)
