"""Prints one table. Name some of the parts to run only those."""

import sys
import tempfile
from pathlib import Path

import commands
import converge
import fleet
import pauses
import restart
import roles
import team
import validate
from timing import row

PARTS = {
    "local": converge.local,
    "team": team.run,
    "roles": roles.run,
    "validate": validate.run,
    "restart": restart.run,
    "pauses": pauses.run,
    "fleet": fleet.run,
    "fleet-peers": fleet.peers,
    "commands": commands.run,
    "scale": fleet.scale,
}

if __name__ == "__main__":
    row("case", "engine", "seconds", "dshplay is faster by")
    row("---", "---", "---", "---")
    for name in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as work:
            PARTS[name](Path(work))
