"""Writes the files that are made from declarations. A test fails when one is stale."""

import json
from pathlib import Path

from dshplay.harness.composition import Tree
from dshplay.host import runtime
from dshplay.host.release import Release
from dshplay.lint import reference

ROOT = Path(__file__).parents[1]
NEWEST = "0.2.1rc2"


def core_ids() -> str:
    release = Release.of(runtime.harness(NEWEST, print))
    bundles = {name: " ".join(sorted(Tree([release.layer(name)]).by_id)) for name in sorted(release.template_bundles())}
    return json.dumps({"version": release.version, "bundles": bundles}, indent=1) + "\n"


def files() -> dict[str, str]:
    return reference.generated() | {"dshplay/harness/core_ids.json": core_ids()}


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / name).write_text(text, "utf-8")
