"""The environment that a harness is started in."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from dshplay.harness import dotenv
from dshplay.host import runtime

_LOCALE_AND_SESSION = (
    r"LANG(?:UAGE)?|LC_\w+|TZ|TMPDIR|USER|LOGNAME|PKG_NATIVE_CACHE_PATH|DBUS_SESSION_BUS_ADDRESS|npm_config_cache"
)
# Set for an agent's own commands, or by the way that this run was started.
_NOT_PASSED_ON = r"DSH_(?:HOME|SESSION_ID|WEB_URL|SHELL|PROFILE(?:_DIR)?|BUNDLED_\w+)|XDG_SESSION_\w+|BASH_FUNC_.*"


def inherited(environment: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Only what `.env` cannot hold. Anything else would reach every agent, and win over the stored credentials."""
    kept = {
        name: value
        for name, value in environment.items()
        if (dotenv.is_launcher_setting(name) or re.fullmatch(_LOCALE_AND_SESSION, name))
        and not re.fullmatch(_NOT_PASSED_ON, name)
    }
    return kept | {"PATH": runtime.search_path(kept.get("PATH", os.defpath))}
