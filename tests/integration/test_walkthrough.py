"""The walk-through is followed step by step, on this machine and two hosts over ssh."""

import json
import re
import shlex
import sys
from contextlib import closing

import pytest
from support import ROOT, eventually, free_port
from support.sshd import Sshd
from support.webhook import Webhook

BLOCKS = re.findall(r"(?ms)^```(console|yaml)\n(.*?)^```", (ROOT / "docs/walkthrough.md").read_text("utf-8"))
SERVERS = ("agent1.example", "agent2.example")


def keep_to_this_machine(site):
    """Each server is a home of its own here, and the gateway is a closed port."""
    for host in ("localhost", *SERVERS):
        own = {"port": free_port(), "gateway_url": "http://127.0.0.1:9/v1"}
        far = {"dsh_home": str(site.user / host), "ansible_python_interpreter": sys.executable}
        site.write(f"host_vars/{host}.yml", json.dumps(own | (far if host in SERVERS else {})))
    playbook = site.project / "site.yml"
    playbook.write_text(playbook.read_text().replace("dsh_service: {", "dsh_service: {manager: process, "))


def follow(site, language, text):
    if language == "yaml":
        name = text.splitlines()[0].split()[-1]
        site.write(name, ((site.project / name).read_text() if text.startswith("# added") else "") + text)
        return
    for command, shown in re.findall(r"(?m)^\$ (.*)\n((?:[^$].*\n)*)", text):
        program, *words = shlex.split(command)
        if program == "cd":
            site.project /= words[0]
            keep_to_this_machine(site)
        elif program == "export":
            site.env.update([words[0].split("=")])
        else:
            output = site.run(*words, rc=int("fix:" in shown)).output
            assert all(line in output for line in shown.splitlines()), output


@pytest.mark.slow
def test_every_step_does_what_it_says(site):
    passed_on = {
        name: value for name, value in site.env.items() if name.startswith(("HOME", "PATH", "DSH", "DEEPSEEK", "PKG"))
    }
    with closing(Sshd(site.root / "sshd", passed_on)) as sshd, Webhook() as webhook:
        sshd.as_default(site)
        site.env["ALERT_WEBHOOK"] = webhook.url
        for language, text in BLOCKS:
            follow(site, language, text)
        for host in SERVERS:
            assert "model: team-large" in (site.user / host / "profiles/web/cordis.patch.yml").read_text()
        eventually(lambda: webhook.events() == ["rollback"] * 2)
