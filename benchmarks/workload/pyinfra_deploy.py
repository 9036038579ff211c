import json
import os
from io import StringIO
from pathlib import Path

import yaml
from pyinfra import host
from pyinfra.api import operation
from pyinfra.facts.files import FileContents
from pyinfra.operations import files, server
from pyinfra.operations.util import any_changed

HERE = Path(__file__).parent
DATA = json.loads((HERE / "vars.json").read_text())
STEP = int(os.environ["ROWS_PER_STEP"])
home = host.data.dsh_home


@operation()
def bundle(path, name):
    manifest = json.loads("\n".join(host.get_fact(FileContents, path=path)))
    if name not in manifest["dsh"]["profile"]["bundles"]:
        manifest["dsh"]["profile"]["bundles"].append(name)
        yield from files.put._inner(StringIO(json.dumps(manifest, indent=2)), path)


@operation()
def rows(path, wanted):
    current = yaml.load("\n".join(host.get_fact(FileContents, path=path)), yaml.CSafeLoader)
    merged = list(({row["id"]: row for row in current} | {row["id"]: row for row in wanted}).values())
    if merged != current:
        yield from files.put._inner(StringIO(yaml.dump(merged)), path)


for name in DATA["directories"]:
    files.directory(path=f"{home}/{name}")
bundle(f"{home}/profiles/web/package.json", DATA["bundle"])
steps = [rows(f"{home}/profiles/web/cordis.patch.yml", DATA["rows"][i : i + STEP]) for i in range(0, 12, STEP)]
for dest, src in DATA["templates"].items():
    files.template(
        src=str(HERE / "templates" / src), dest=f"{home}/{dest}", jinja_env_kwargs={"trim_blocks": True}, **DATA
    )
server.shell(commands=[f"touch {home}/changed"], _if=any_changed(*steps))
