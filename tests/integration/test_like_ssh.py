"""Under each configuration, dshplay goes where `ssh` goes, and is refused where `ssh` is.

There are three servers. `a` and `b` take the key `id`, `c` takes only a certificate, and each tells a command its name.
"""

import getpass
import json
import shlex
import subprocess
import sys
import tempfile
from typing import NamedTuple

import pytest
from support import free_port, tool
from support.site import Site
from support.sshd import Sshd

REFUSED = None
# What a case's config has not said by its end. Port leads to `b`, so that a line which is missed shows.
LAST = """
Host hop
  Port {a}
Host *
  HostName 127.0.0.1
  Port {b}
  UserKnownHostsFile {here}/known
  GlobalKnownHostsFile /dev/null
  IdentityAgent none
"""
KEY = "\nHost *\nIdentityFile {keys}/id\n"


class Case(NamedTuple):
    reaches: str | None
    config: str = ""
    files: dict = {}
    known: str = "[127.0.0.1]:{a} {key_a}\n[127.0.0.1]:{b} {key_b}\n[127.0.0.1]:{c} {key_c}"
    identity: str = KEY
    variables: dict = {}  # of the inventory
    options: str = ""  # the same, as ssh is told them
    says: str = ""


def arguments(reaches, text, name="ansible_ssh_common_args", **more):
    return Case(reaches, variables={name: text}, options=text, **more)


TO_A = "Host target\nPort {a}"
PIPE = "{python} {keys}/pipe.py"
CASES = {
    "nothing but the defaults": Case("b"),
    "a host's own block": Case("a", TO_A),
    "the first value wins": Case("a", TO_A + "\nHost target\nPort {b}"),
    "a wildcard": Case("a", "Host t?rg*\nPort {a}"),
    "a negated pattern": Case("b", "Host * !target\nPort {a}"),
    "equals signs, quotes and other case": Case("a", 'hOsT="target"\nPORT = "{a}"'),
    "CRLF": Case("a", "Host target\r\nPort {a}\r"),
    "Include": Case("a", "Include {here}/more", {"more": TO_A}),
    "a quoted Include": Case("a", 'Include "{here}/with space"', {"with space": TO_A}),
    "a globbed Include": Case("a", "Include {here}/*.conf", {"1.conf": TO_A, "2.conf": "Port {b}"}),
    "a nested Include": Case("a", "Include {here}/one", {"one": "Include {here}/two", "two": TO_A}),
    "an Include for another host": Case("b", "Host other\nInclude {here}/more", {"more": "Port {a}"}),
    "Match host": Case("a", "Host target\nHostName 127.0.0.1\nMatch host 127.0.0.1\nPort {a}"),
    "Match originalhost and user": Case("a", "Match originalhost target user {user}\nPort {a}"),
    "a Match exec that holds": Case("a", 'Match exec "test %n = target"\nPort {a}'),
    "a Match exec that does not": Case("b", "Match exec false\nPort {a}"),
    "Match final": Case("a", "Match final\nProxyCommand " + PIPE + " {a}", known="[127.0.0.1]:{b} {key_a}"),
    "ProxyCommand with %p": Case("a", TO_A + "\nProxyCommand " + PIPE + " %p"),
    "ProxyCommand none": Case("a", TO_A + "\nProxyCommand none\nHost *\nProxyCommand false"),
    "a ProxyCommand that is not there": Case(REFUSED, "ProxyCommand /no/such/program", says="/no/such/program"),
    "ProxyJump": Case("b", "Host target\nProxyJump hop"),
    "two jumps": Case("b", "Host target\nProxyJump hop,{user}@other:{b}"),
    "a jump host that is down": Case(REFUSED, "Host target\nProxyJump hop:{closed}", says="Connection refused"),
    "a jump host whose key is unknown": Case(
        REFUSED, "Host target\nProxyJump hop", known="[127.0.0.1]:{b} {key_b}", says="jump host 127.0.0.1 port {a} is not known"
    ),
    "a closed port": Case(REFUSED, "Port {closed}", says="Connection refused"),
    "an unknown key": Case(REFUSED, known="", says="127.0.0.1 port {b} is not known"),
    "an unknown key, and LogLevel QUIET": Case(REFUSED, "LogLevel QUIET", known="", says="is not known"),
    "an unknown key, and accept-new": Case("b", "StrictHostKeyChecking accept-new", known=""),
    "an unknown key, and strict checking": Case(REFUSED, "StrictHostKeyChecking yes", known="", says="add it to known_hosts"),
    "no checking": Case("b", "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null"),
    "a changed key": Case(REFUSED, known="[127.0.0.1]:{b} {key_a}", says="-R '[127.0.0.1]:{b}'"),
    "a changed key, and accept-new": Case(REFUSED, "StrictHostKeyChecking accept-new", known="[127.0.0.1]:{b} {key_a}"),
    "a key marked as revoked": Case(REFUSED, known="[127.0.0.1]:{b} {key_b}\n@revoked * {key_b}", says="is revoked"),
    "RevokedHostKeys": Case(REFUSED, "RevokedHostKeys {here}/revoked", {"revoked": "{key_b}"}, says="is revoked"),
    "RevokedHostKeys of another key": Case("b", "RevokedHostKeys {here}/revoked", {"revoked": "{key_a}"}),
    "a second known_hosts": Case("b", "UserKnownHostsFile {here}/known {here}/second", {"second": "* {key_b}\n[*]:* {key_b}"}, known=""),
    "HostKeyAlias": Case("b", "HostKeyAlias box", known="box {key_b}"),
    "a HostKeyAlias that is not known": Case(REFUSED, "HostKeyAlias box"),
    "a host certificate": Case("a", TO_A + "\nHostKeyAlias box", known="@cert-authority box {authority}"),
    "a host certificate for another name": Case(REFUSED, TO_A + "\nHostKeyAlias cat", known="@cert-authority cat {authority}", says="not a listed principal"),
    "a wrong identity": Case(REFUSED, identity="\nIdentityFile {keys}/other", says="Permission denied"),
    "a second identity": Case("b", "IdentityFile {keys}/other"),
    "an identity with a passphrase": Case(REFUSED, identity="\nIdentityFile {keys}/locked", says="ssh-add"),
    "a user certificate": Case("c", "Port {c}\nCertificateFile {keys}/signed"),
    "no user certificate": Case(REFUSED, "Port {c}"),
    "a user that does not exist": Case(REFUSED, "User no-such-user"),
    "public keys turned off": Case(REFUSED, "PubkeyAuthentication no"),
    "a cipher that the server has": Case("b", "Ciphers aes256-gcm@openssh.com"),
    "a cipher that the server lacks": Case(REFUSED, "Ciphers aes128-cbc", says="no matching cipher"),
    "a key exchange that the server lacks": Case(REFUSED, "KexAlgorithms ecdh-sha2-nistp521"),
    "a host key type that the server lacks": Case(REFUSED, "HostKeyAlgorithms rsa-sha2-512"),
    "a misspelt option": Case(REFUSED, "Prot {a}", says="line 1: Bad configuration option: prot"),
    "a terminal for every session": Case("b", "RequestTTY force"),
    "a forwarding": Case("b", "LocalForward {a} 127.0.0.1:{b}"),
    "the user's own sharing": Case("b", "ControlMaster auto\nControlPath {short}/%p\nControlPersist 5"),
    "ansible_port": Case("a", variables={"ansible_port": "{a}"}, options="-p {a}"),
    "ansible_user": Case(REFUSED, variables={"ansible_user": "no-such-user"}, options="-l no-such-user"),
    "ansible_ssh_private_key_file": Case("b", identity="", variables={"ansible_ssh_private_key_file": "{keys}/id"}, options="-i {keys}/id"),
    "common arguments": arguments("a", "-o Port={a} -C"),
    "common arguments with a quoted proxy": arguments("a", "-p {a} -o 'ProxyCommand=" + PIPE + " %p'"),
    "extra arguments with a jump": arguments(REFUSED, "-q -J hop:{closed}", "ansible_ssh_extra_args", says="refused"),
}  # fmt: skip

_PIPE = """
import os, socket, sys, threading
far = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
def out():
    while data := os.read(0, 65536):
        far.sendall(data)
    os._exit(0)
threading.Thread(target=out, daemon=True).start()
while data := far.recv(65536):
    sys.stdout.buffer.write(data)
    sys.stdout.flush()
"""


def keygen(*words):
    subprocess.run([tool("ssh-keygen"), "-q", *words], check=True)


def public(path):
    return " ".join(path.with_name(f"{path.name}.pub").read_text().split()[:2])


@pytest.fixture(scope="module")
def estate(tmp_path_factory):
    """A site, and the values that the cases name."""
    site = Site(tmp_path_factory.mktemp("like-ssh"), {})
    keys = site.write("keys/pipe.py", _PIPE).parent
    for name in ("id", "other", "authority", "host", "locked"):
        keygen("-t", "ed25519", "-N", "a passphrase" * (name == "locked"), "-f", keys / name)
    keygen("-s", keys / "authority", "-I", "host", "-h", "-n", "box", keys / "host.pub")
    keygen("-s", keys / "authority", "-I", "user", "-n", getpass.getuser(), keys / "id.pub")
    (keys / "id-cert.pub").rename(keys / "signed")
    (keys / "authorized").write_text(f"{public(keys / 'id')}\n{public(keys / 'locked')}\n")
    own = {
        "a": {"HostKey": keys / "host", "HostCertificate": keys / "host-cert.pub"},
        "b": {},
        "c": {"AuthorizedKeysFile": "none", "TrustedUserCAKeys": keys / "authority.pub"},
    }
    shared = {"AuthorizedKeysFile": keys / "authorized", "KexAlgorithms": "curve25519-sha256"}
    env = {name: site.env[name] for name in ("HOME", "DSHPLAY_STORE")}
    servers = {name: Sshd(site.root / name, env | {"SERVER": name}, **shared | more) for name, more in own.items()}
    values = {"keys": keys, "python": f"{sys.executable} -IS", "user": getpass.getuser(), "closed": free_port()}
    values |= {name: server.port for name, server in servers.items()}
    values |= {f"key_{name}": public(server.work / "host_key") for name, server in servers.items()}
    values |= {"key_a": public(keys / "host"), "authority": public(keys / "authority")}
    with tempfile.TemporaryDirectory(dir="/tmp") as short:
        yield site, values | {"short": short}
        for server in servers.values():
            server.close()
    site.close()


def write_config(site, values, name, client):
    """Each client has files of its own, since ssh may add to them."""
    case, here = CASES[name], site.root / client / str(list(CASES).index(name))
    for file, text in (case.files | {"known": case.known, "config": case.config + case.identity + LAST}).items():
        site.write(here / file, (text.format(here=here, **values) + "\n").encode())
    return here / "config"


@pytest.fixture(scope="module")
def by_dshplay(estate):
    site, values = estate
    hosts = {}
    for number, (name, case) in enumerate(CASES.items()):
        hosts[f"case{number}"] = {key: value.format(**values) for key, value in case.variables.items()} | {
            "ansible_ssh_args": f"-F {write_config(site, values, name, 'dshplay')}",
            "dsh_home": f"~/{number}",
        }
    shared = {"ansible_host": "target", "ansible_python_interpreter": sys.executable}
    site.write("hosts.yml", json.dumps({"all": {"hosts": hosts, "vars": shared}}))
    site.write("site.yml", "- {hosts: all, tasks: [{command: printenv SERVER, register: it}, debug: {var: it.stdout}]}")
    run = site.run("apply", "site.yml", "-i", "hosts.yml", "--json", "--forks", "8", rc=4)
    return dict(zip(CASES, run.json["hosts"].values(), strict=True))


def by_ssh(site, values, name):
    options = shlex.split(CASES[name].options.format(**values))
    argv = [tool("ssh"), "-F", write_config(site, values, name, "ssh"), *options, "target", "printenv SERVER"]
    env = site.env | {"SSH_ASKPASS_REQUIRE": "never"}
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    finished = subprocess.run(argv, env=env, text=True, start_new_session=True, timeout=120, **pipes)
    return REFUSED if finished.returncode == 255 else finished.stdout.strip()


def test_dshplay_and_ssh_agree_under_every_configuration(estate, by_dshplay):
    """One test, so that one process sets the servers up."""
    site, values = estate
    expected = {name: case.reaches for name, case in CASES.items()}
    assert {name: by_ssh(site, values, name) for name in CASES} == expected
    last = {name: host["tasks"][-1] for name, host in by_dshplay.items()}
    reached = {name: REFUSED if task["status"] == "unreachable" else task["msg"] for name, task in last.items()}
    assert reached == {name: server and {"it.stdout": server} for name, server in expected.items()}
    unexplained = {
        name: task["msg"] for name, task in last.items() if CASES[name].says.format(**values) not in str(task["msg"])
    }
    assert not unexplained
