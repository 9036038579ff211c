"""Runs the playbooks of tests/differential through dshplay or Ansible, and describes what came of each.

`python -m support.differential PATH/TO/ansible-playbook [--all]` records Ansible's results for new and changed cases.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).parents[1] / "differential"
RECORDED = HERE / "recorded.json"
DIFFERENCES = HERE / "differences.yml"
INVENTORY = """
all:
  vars: {ansible_connection: local}
  children:
    web: {hosts: {w1: {n: 1}, w2: {n: 2}, w3: {n: 3}}}
    db: {hosts: {d1: , w1: }}
"""


class Case(NamedTuple):
    """Written as `=== name arguments`, then site.yml, then `--- path` and the text of each other file.

    site.yml may be only a play's tasks, or its keys without `hosts`. The file `before` is a script that runs first.
    """

    name: str
    args: str
    files: dict

    @property
    def digest(self):
        return hashlib.sha256(json.dumps(self).encode()).hexdigest()[:8]


def _whole_playbook(text):
    if re.match(r"- \{?(hosts|import_playbook)", text):
        return text
    keys = "tasks:\n" + text if text.startswith("- ") else text
    return "- hosts: localhost\n  gather_facts: false\n" + textwrap.indent(keys, "  ")


def cases():
    for path in sorted(HERE.glob("cases/*.txt")):
        for text in re.split(r"(?m)^=== ", path.read_text())[1:]:
            heading, _, body = text.partition("\n")
            name, _, args = heading.partition(" ")
            playbook, *others = re.split(r"(?m)^--- (\S+)\n", body)
            files = {name: text.removesuffix("\\\n") for name, text in zip(others[::2], others[1::2], strict=True)}
            yield Case(name, args, {"site.yml": _whole_playbook(playbook), **files})


def expressions():
    return (HERE / "expressions.txt").read_text().splitlines()


def case_of_expressions(sources, prefix=""):
    tasks = [{"debug": {"msg": ["{{ " + prefix + each + " }}"]}, "ignore_errors": True} for each in sources]
    play = {"hosts": "localhost", "gather_facts": False, "vars_files": ["v.yml"], "tasks": tasks}
    files = {"v.yml": (HERE / "variables.yml").read_text(), "files/note": " a note \n", "templates/t.j2": "{{ s }}!\n"}
    return Case("expressions", "", {"site.yml": json.dumps([play], ensure_ascii=False), **files})


class _Echo(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0)).decode()
        heard = {name: self.headers.get(name) for name in ("X-Test", "Authorization", "Content-Type")}
        content = json.dumps({"method": self.command, "body": body, **heard}).encode()
        self.send_response(int(self.path[1:] or 200))
        for header in [("Content-Type", "application/json"), ("Content-Length", len(content)), ("Location", "/")]:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


@contextmanager
def _prepared(case):
    """Write a case's files, and yield their directory with the environment to run in."""
    with tempfile.TemporaryDirectory() as name, ThreadingHTTPServer(("127.0.0.1", 0), _Echo) as server:
        root = Path(name).resolve()
        for path, text in {"h.yml": INVENTORY, **case.files}.items():
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_text(text)
        for folder in ("out", "home"):
            (root / folder).mkdir(exist_ok=True)
        env = {"PATH": os.environ["PATH"], "HOME": str(root / "home"), "FOO": "foo", "LC_ALL": "C.UTF-8"}
        env |= {"PORT": str(server.server_port), "DSHPLAY_STORE": os.environ.get("DSHPLAY_STORE", "")}
        if "before" in case.files:
            subprocess.run(["sh", "-e", "before"], cwd=root, env=env, check=True, umask=0o022)
        serves = "'PORT'" in case.files["site.yml"]
        if serves:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield root, env
        finally:
            if serves:
                server.shutdown()


def _described(path):
    status = path.lstat()
    if path.is_symlink():
        return f"-> {os.readlink(path)}"
    owner = f" u{status.st_uid}" if status.st_uid != os.getuid() else ""
    owner += f" g{status.st_gid}" if status.st_gid != os.getgid() else ""
    return f"{status.st_mode & 0o7777:o}{owner} {'dir' if path.is_dir() else repr(path.read_text())}"


def _outcome(root, succeeds, said, changed):
    paths = (path for path in sorted((root / "out").rglob("*")) if ".git" not in path.parts)
    out = {path.relative_to(root / "out").as_posix(): _described(path) for path in paths}
    changed = {host: count for host, count in changed.items() if count}
    outcome = {"succeeds": succeeds, "said": said, "changed": changed, "out": out}
    return json.loads(json.dumps(outcome).replace(str(root), "ROOT"))


def _run_ansible(program, case, root, env):
    env = env | {"ANSIBLE_PIPELINING": "1", "ANSIBLE_PYTHON_INTERPRETER": sys.executable}
    argv = [program, "site.yml", "--forks=1", *shlex.split(case.args)]
    return subprocess.run(argv, cwd=root, env=env, input="", capture_output=True, text=True, umask=0o022)


def _messages(output):
    for found in re.finditer(r"(?m)^ok: \[([^\] ]+)[^\]]*\] => (?:\(item=.*\) => )?(?=\{$)", output):
        result = json.JSONDecoder().raw_decode(output, found.end())[0]
        if "changed" not in result:  # a `debug`, of a message or of a variable
            yield found[1], result.get("msg", result)


def with_ansible(program, case):
    with _prepared(case) as (root, env):
        finished, said = _run_ansible(program, case, root, env), {}
        for host, message in _messages(finished.stdout):
            said.setdefault(host, []).append(message)
        changed = {host: int(n) for host, n in re.findall(r"(?m)^(\S+) +: ok=\d+ +changed=(\d+)", finished.stdout)}
        return _outcome(root, finished.returncode == 0, said, changed)


def _values_with_ansible(program, sources):
    """Each expression's value in a list of one, or None if it fails."""
    case = case_of_expressions(sources)
    with _prepared(case) as (root, env):
        output = _run_ansible(program, case, root, env).stdout.replace(str(root), "ROOT")
    values = [next((message for _, message in _messages(each)), None) for each in output.split("\nTASK [")[1:]]
    return dict(zip(sources, values, strict=True))


def _apply(case, root, env, through_wire):
    """Become `dshplay apply`, in a forked process."""
    from dshplay.cli import main
    from dshplay.fleet.transport import Transport
    from dshplay.language.facts import user_name
    from dshplay.wire.sudo import serve_as

    os.chdir(root)
    os.environ.clear()
    os.environ.update(env)
    with open("stdout", "w") as sys.stdout, open("stderr", "w") as sys.stderr:
        if through_wire:
            sys.modules[Transport.__module__].serve = lambda request, emit: serve_as(user_name(), request, emit)
        try:
            main(["apply", "site.yml", "--json", *shlex.split(case.args)])
        except SystemExit as end:
            return end.code
        except BaseException:
            traceback.print_exc()
    return 99


def with_dshplay(case, through_wire=False):
    """Return the outcome, and the output to explain it."""
    with _prepared(case) as (root, env):
        if not (pid := os.fork()):
            status = 99
            try:
                status = _apply(case, root, env, through_wire)
            finally:
                os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        stdout, stderr = ((root / name).read_text() for name in ("stdout", "stderr"))
        assert "Traceback" not in stdout + stderr, stdout + stderr
        hosts, said = json.loads(stdout)["hosts"] if stdout else {}, {}
        for host, tally in hosts.items():
            for task in (each for each in tally["tasks"] if each.get("module") == "debug"):
                for result in (each for each in task.get("results", [task]) if each["status"] == "ok"):
                    said.setdefault(host, []).append(result["msg"])
        changed = {host: tally["changed"] for host, tally in hosts.items()}
        return _outcome(root, status == 0, said, changed), stdout + stderr


def record(program, everything):
    old = {} if everything or not RECORDED.exists() else json.loads(RECORDED.read_text())
    values = {source: old[source] for source in expressions() if source in old}
    if new := [source for source in expressions() if source not in old]:
        values |= _values_with_ansible(program, new)

    def result(case):
        is_current = old.get(case.name, {}).get("digest") == case.digest
        return case.name, old[case.name] if is_current else {"digest": case.digest, **with_ansible(program, case)}

    with ThreadPoolExecutor(2) as pool:
        results = {**dict(pool.map(result, cases())), **values}
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in sorted(results.items()))
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    os.umask(0o022)
    record(os.path.abspath(sys.argv[1]), "--all" in sys.argv)
