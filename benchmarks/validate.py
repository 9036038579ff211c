"""`dshplay validate` beside the harness's own `--dump-config`, on patch files of 4 to 40 rows."""

from pathlib import Path
from random import Random

from timing import BIN, median, row

from dshplay.harness.syntax.writer import dump
from dshplay.host import runtime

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
    peer = median(dump_config, 11, DSH_HOME=str(work / "home"))
    row("validate, 1 file", "dsh --dump-config", peer, "")
    for count in (1, FILES):
        ours = median([BIN / "dshplay", "validate", *files[:count]], 11 if count == 1 else 3)
        row(f"validate, {count:,} file{'s' * (count > 1)}", "dshplay", ours, f"{peer * count / ours:.1f}x")
