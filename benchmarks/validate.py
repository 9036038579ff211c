"""`dshplay validate` beside the harness's own `--dump-config`, on patch files of 4 to 40 rows."""

import statistics
from pathlib import Path
from random import Random

from timing import BIN, row, seconds

from dshplay.harness.syntax.writer import dump
from dshplay.store import runtime

FILES = 1000


def _patch_file(random: Random) -> str:
    def patch(number: int) -> dict[str, object]:
        config = {"url": f"https://tools.example/{number}", "retries": number, "names": ["a", "b"]}
        return (
            {"insert": [{"id": f"row-{number}", "name": "plugin", "config": config}]}
            if number % 2
            else {"id": f"core-{number}", "disabled": True}
        )

    return "# A comment, as most files have.\n" + dump([patch(number) for number in range(random.randint(4, 40))])


def run(work: Path) -> None:
    random = Random(1)
    files = [work / f"{number}.patch.yml" for number in range(FILES)]
    for file in files:
        file.write_text(_patch_file(random))
    dump_config = [runtime.harness("0.2.1rc2", print), "web", "--patch", files[0], "--dump-config"]
    commands = [dump_config, [BIN / "dshplay", "validate", files[0]], [BIN / "dshplay", "validate", *files]]
    turns = [[seconds(argv, DSH_HOME=str(work / "home")) for argv in commands] for _ in range(11)]
    peer, one, every = map(statistics.median, zip(*turns, strict=True))
    row("validate, 1 file", "dsh --dump-config", peer, "")
    row("validate, 1 file", "dshplay", one, f"{peer / one:.1f}x")
    row(f"validate, {FILES:,} files", "dshplay", every, f"{peer * FILES / every:.1f}x")
