"""Writes the files that are made from declarations. A test fails when one is stale."""

import json
from pathlib import Path

from dshplay.authoring import reference, schemas
from dshplay.harness.composition import Tree
from dshplay.language.arguments import Arguments
from dshplay.profile.checks import community
from dshplay.run import module
from dshplay.store import runtime
from dshplay.store.release import Release

ROOT = Path(__file__).parents[1]
NEWEST = "0.2.1rc2"


def core_ids() -> str:
    release = Release.of(runtime.harness(NEWEST, print))
    bundles = {name: " ".join(sorted(Tree([release.layer(name)]).by_id)) for name in sorted(release.template_bundles())}
    return json.dumps({"version": release.version, "bundles": bundles}, indent=1) + "\n"


def community_schemas() -> dict[str, str]:
    source = ROOT / "playbooks/community/modules/phoenix_settings.py"
    phoenix = module.load(module.ModuleRef(source.stem, str(source), source.read_bytes()))
    declared = community.CONFIGS | {"dsh-phoenix": phoenix, "dsh-goal-restart": Arguments}
    settings = {name: schemas.arguments_schema(cls) for name, cls in declared.items()}
    undocumented = {"description": "It documents no settings, so none is checked.", "type": "object"}
    settings |= dict.fromkeys(("dsh-self-restart", "dsh-launcher"), undocumented)
    return {
        f"schemas/community/{name}.json": schemas.schema_text(f"{name} settings", each)
        for name, each in settings.items()
    }


def files() -> dict[str, str]:
    pages = {"docs/modules.md": reference.modules_page(), "docs/rules.md": reference.rules_page()}
    return pages | schemas.generated() | community_schemas() | {"dshplay/harness/core_ids.json": core_ids()}


if __name__ == "__main__":
    for name, text in files().items():
        (ROOT / name).write_text(text, "utf-8")
