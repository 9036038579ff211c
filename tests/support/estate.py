"""Real Ansible, with the collection built by `make collection` and installed as a user would."""

import json
import subprocess
import textwrap

from dshplay.system.locks import Lock
from support import ROOT, tool
from support.site import Run

TOOLS = ROOT / ".work" / "collection-tools" / "bin"


def install_collection(directory):
    building = Lock(ROOT / ".work" / "collection.lock")  # other workers would set up the same tools
    building.acquire(900, lambda: None)
    try:
        _succeed(tool("make"), "-C", ROOT, "collection", f"DIST={directory}")
    finally:
        building.release()
    (archive,) = directory.glob("dshplay-dsh-*.tar.gz")
    _succeed("env", f"HOME={directory}", TOOLS / "ansible-galaxy", "collection", "install", archive, "-p", directory)
    return directory


def _succeed(*argv):
    finished = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stdout + finished.stderr


class Estate:
    """A project for Ansible. `hosts` are the inventory's, each with its variables."""

    def __init__(self, site, collections, hosts, ssh_config=None):
        self.site = site
        site.write("inventory.json", json.dumps({"all": {"hosts": hosts}}))
        self.env = site.env | {
            "PATH": f"{TOOLS}:{site.env['PATH']}",
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_COLLECTIONS_PATH": str(collections),
            "ANSIBLE_INVENTORY": str(site.project / "inventory.json"),
            "ANSIBLE_SSH_ARGS": f"-F {ssh_config}",
            "ANSIBLE_NOCOLOR": "1",
        }

    def run(self, *argv, rc=0):
        argv = [TOOLS / argv[0], *map(str, argv[1:])]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": 900}
        run = Run(subprocess.run(argv, cwd=self.site.project, env=self.env, **options))
        assert run.rc == rc, run.output
        return run

    def playbook(self, tasks, play=""):
        head, body = (textwrap.dedent(text).strip("\n") for text in (play, tasks))
        text = f"hosts: all\ngather_facts: false\n{head}\ntasks:\n{body}\n"
        return self.site.write("ansible.yml", "-\n" + textwrap.indent(text, "  "))

    def play(self, tasks, *args, play="", rc=0):
        return self.run("ansible-playbook", self.playbook(tasks, play), *args, rc=rc).output

    def results(self, tasks, *args, play="", rc=0):
        """Each host's last result, as ansible-playbook's own tree callback stores it."""
        tree = self.site.root / "tree"
        subprocess.run(["rm", "-rf", tree], check=True)
        self.env |= {"ANSIBLE_CALLBACKS_ENABLED": "ansible.builtin.tree", "ANSIBLE_CALLBACK_TREE_DIR": str(tree)}
        self.output = self.play(tasks, *args, play=play, rc=rc)
        return {path.name: json.loads(path.read_text()) for path in tree.iterdir()}

    def results_by_runner(self, tasks, *, play="", rc=0):
        """The same, from the events that ansible-runner gives AWX."""
        options = ["--project-dir", self.site.project, "--inventory", self.env["ANSIBLE_INVENTORY"], "--json"]
        (self.site.root / "runner").mkdir(exist_ok=True)
        playbook = self.playbook(tasks, play).name
        run = self.run("ansible-runner", "run", self.site.root / "runner", "-p", playbook, *options, rc=rc)
        events = [json.loads(line).get("event_data", {}) for line in run.stdout.splitlines() if line.startswith("{")]
        return {each["host"]: each["res"] for each in events if "res" in each}
