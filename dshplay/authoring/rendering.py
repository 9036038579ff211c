"""The files that a rehearsed play leaves, with known secrets masked."""

from itertools import groupby

from dshplay.harness.composition import Row
from dshplay.harness.layout import PATCH
from dshplay.harness.syntax.writer import dump
from dshplay.profile.stage import Stage
from dshplay.secrets import mask_shapes
from dshplay.secrets.names import Secrecy


def _origin(row: Row) -> str:
    def label(kind: str, name: str) -> str:
        return name if kind == "bundle" else f"the {kind}'s patch"

    layers = [layer for each in row.walk() for layer, _ in each.history()]
    first, *later = dict.fromkeys(label(layer.kind, layer.label) for layer in layers)
    return first + (f", patched by {', '.join(later)}" if later else "")


def rendered(stage: Stage, composed: bool) -> dict[str, str]:
    """Each file's text, by its path inside the home."""
    profile = f"profiles/{stage.layout.profile_name}"
    if composed:
        runs = groupby(stage.profile.tree().roots, _origin)
        files = {
            f"{profile}/composed.yml": "".join(
                f"# == {origin}\n{dump([row.composed() for row in rows])}" for origin, rows in runs
            )
        }
    else:
        sources = {f"{profile}/{PATCH}": stage.source(stage.layout.patch), PATCH: stage.source(stage.layout.home_patch)}
        files = {name: source.text for name, source in sources.items() if source}
    stage.secrets.add_named([stage.load(path) for path in (stage.layout.patch, stage.layout.home_patch)])
    # The shapes are for what no value holds: a comment, or a `!!js` expression.
    return {name: mask_shapes(stage.secrets.mask(text), Secrecy.CERTAIN) for name, text in files.items()}
