"""A team's home: a run with 50 skills and 10 MCP servers that changes nothing, and `doc ROW`."""

import sys
from pathlib import Path
from statistics import median

from restart import new_live
from support.gateway import STDIO_SERVER
from support.team_tasks import skill
from timing import BIN, row, seconds

SKILLS, SERVERS, RUNS = 50, 10, 9


def run(work: Path) -> None:
    live = new_live(work, "team")
    site, tasks = live.site, live.runtime()
    server = site.write("server.py", STDIO_SERVER)
    for number in range(SKILLS):
        site.write(skill(site, f"skill-{number}") / "notes/examples.md", "An example.\n" * 100)
        tasks += f"- dsh_skill: {{name: skill-{number}, src: files/skills/skill-{number}}}\n"
    for number in range(SERVERS):
        how = f"command: {sys.executable}, args: [{server}], env: {{TICKETS_TOKEN: tk-{number}b1d47e2a9}}"
        tasks += f"- dsh_mcp_server: {{name: server-{number}, {how}}}\n"
    commands = {
        f"apply, no change, {SKILLS} skills and {SERVERS} servers": ["apply", site.playbook(tasks), "--fail-on-drift"],
        "doc ROW": ["doc", "llm-pi-ai"],
    }
    try:
        site.apply(tasks)
        for case, command in commands.items():
            row(case, "dshplay", median(seconds([BIN / "dshplay", *command], **site.env) for _ in range(RUNS)), "")
    finally:
        live.close()
