"""A project of 20 roles and 1,000 tasks, which dshplay and Ansible both run as it is written."""

import json
import shutil
from pathlib import Path
from statistics import median
from typing import Any

from timing import BIN, peers, row, seconds

ROLES, GROUPS_IN_A_ROLE, RUNS = 20, 10, 5


def _five_tasks(number: int) -> list[dict[str, Any]]:
    folder = f"{{{{ out }}}}/{{{{ role_name }}}}/{number}"
    return [
        {"file": {"path": folder, "state": "directory", "mode": "0750"}},
        {"template": {"src": "settings.j2", "dest": f"{folder}/settings"}, "notify": "changed", "register": "made"},
        {"copy": {"src": "notes.md", "dest": f"{folder}/"}, "when": "with_notes | bool"},
        {"lineinfile": {"path": f"{folder}/env", "regexp": "^PORT=", "line": "PORT={{ port }}", "create": True}},
        {"set_fact": {"last": "{{ made.dest | basename }}"}},
    ]


def _write_project(work: Path) -> Path:
    names = [f"role{number}" for number in range(ROLES)]
    play = {"hosts": "localhost", "gather_facts": False, "vars": {"out": str(work / "out")}, "roles": names}
    files = {"site.yml": json.dumps([play])}
    for port, name in enumerate(names, 3000):
        tasks = [task for number in range(GROUPS_IN_A_ROLE) for task in _five_tasks(number)]
        files |= {
            f"roles/{name}/tasks/main.yml": json.dumps(tasks, indent=1),
            f"roles/{name}/defaults/main.yml": f"port: {port}\nwith_notes: yes\nfeatures: [a, b, c]\n",
            f"roles/{name}/handlers/main.yml": "- {name: changed, debug: {msg: changed}}\n",
            f"roles/{name}/templates/settings.j2": "{% for each in features %}\n{{ each }}={{ port }}\n{% endfor %}\n",
            f"roles/{name}/files/notes.md": f"Notes of {name}.\n",
        }
    for name, text in files.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(text)
    return work / "site.yml"


def _left_in(directory: Path) -> dict[Path, tuple[int, bytes]]:
    return {path: (path.stat().st_mode, path.read_bytes() if path.is_file() else b"") for path in directory.rglob("*")}


def run(work: Path) -> None:
    """Ansible takes minutes, so it is timed once."""
    playbook, out = _write_project(work), work / "out"
    env = {"DSH_HOME": str(work / "home"), "ANSIBLE_HOME": str(work / "ansible"), "LC_ALL": "C.UTF-8"}
    env |= {"ANSIBLE_PIPELINING": "1"}

    def first_and_again(argv: list[str | Path]) -> tuple[float, float]:
        shutil.rmtree(out, ignore_errors=True)
        return seconds(argv, **env), seconds(argv, **env)

    ours = [first_and_again([BIN / "dshplay", "apply", playbook]) for _ in range(RUNS)]
    left = _left_in(out)
    theirs = first_and_again([peers() / "ansible-playbook", playbook])
    assert _left_in(out) == left, "Ansible left other files"
    for kind, own, other in zip(("first run", "no change"), map(median, zip(*ours, strict=True)), theirs, strict=True):
        case = f"{ROLES} roles and {ROLES * GROUPS_IN_A_ROLE * 5:,} tasks, {kind}"
        row(case, "dshplay", own, "")
        row(case, "Ansible", other, f"{other / own:.1f}x")
