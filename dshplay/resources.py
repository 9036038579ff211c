"""Where the files that ship with dshplay are."""

from pathlib import Path

PACKAGE = Path(__file__).parent
# The wheel carries these folders inside the package; a checkout has them beside it.
_ROOT = PACKAGE if (PACKAGE / "modules").is_dir() else PACKAGE.parent

MODULES = _ROOT / "modules"
SCHEMAS = _ROOT / "schemas"
TEMPLATES = _ROOT / "templates"
COMPANION = PACKAGE / "companion"
