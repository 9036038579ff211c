"""The environment that a harness is started in."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from dshplay import store
from dshplay.harness import dotenv
from dshplay.store import runtime
from dshplay.system.native import WINDOWS

_LOCALE_AND_SESSION = (
    r"LANG(?:UAGE)?|LC_\w+|TZ|TMPDIR|USER|LOGNAME|PKG_NATIVE_CACHE_PATH|DBUS_SESSION_BUS_ADDRESS|npm_config_cache"
)
# Without these, programs there cannot find the system, or even open a socket.
_WINDOWS_SYSTEM = (
    r"SYSTEM(?:ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|TE?MP|(?:LOCAL)?APPDATA|(?:COMMON)?PROGRAM.*|ALLUSERSPROFILE|PUBLIC"
    r"|HOME(?:DRIVE|PATH)|USER(?:NAME|DOMAIN)|COMPUTERNAME|OS|PROCESSOR_\w+|NUMBER_OF_PROCESSORS|PSMODULEPATH"
)
# Set for an agent's own commands, or by the way that this run was started.
_NOT_PASSED_ON = (
    r"DSH_(?:HOME|SESSION_ID|WEB_URL|SHELL|PROFILE(?:_DIR)?|BUNDLED_\w+)|XDG_SESSION_\w+"
    r"|_|SHLVL|(?:OLD)?PWD|SSH_(?:CLIENT|CONNECTION|TTY)|INVOCATION_ID|JOURNAL_STREAM"
)


def taken_over(environment: Mapping[str, str]) -> dict[str, str]:
    """Keep all that a hand-started harness was given, which its agents may depend on."""
    kept = {
        name: value
        for name, value in environment.items()
        if (WINDOWS or name.isidentifier()) and not re.fullmatch(_NOT_PASSED_ON, name)
    }
    return kept | {"PATH": runtime.search_path(kept.get("PATH", os.defpath))}


def inherited() -> dict[str, str]:
    """Keep only what `.env` cannot hold. Anything else would reach every agent, and win over stored credentials."""
    return taken_over(
        {
            name: value
            for name, value in os.environ.items()
            if dotenv.is_launcher_setting(name)
            or re.fullmatch(_LOCALE_AND_SESSION, name)
            or (WINDOWS and re.fullmatch(_WINDOWS_SYSTEM, name))
        }
    )


def for_keeper() -> dict[str, str]:
    return inherited() | {"DSHPLAY_STORE": str(store.root())}
