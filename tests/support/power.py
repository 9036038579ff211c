import json


def policy(live, **settings):
    """Each action only notes its name and time."""
    note = f"echo $0 $(date +%s.%N) >> {live.cwd}/fired; test ! -e {live.cwd}/broken || {{ echo out of order >&2; exit 3; }}"
    commands = {action: ["sh", "-c", note, action] for action in ("shutdown", "sleep", "reboot")}
    return f"- dsh_power_policy: {json.dumps({'commands': commands, **settings})}\n"


def fired(live):
    lines = live.file("fired").read_text().splitlines() if live.file("fired").exists() else []
    return [(line.split()[0], float(line.split()[1])) for line in lines]
