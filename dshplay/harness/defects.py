"""The known defects of each official wheel. A release that is not named here needs nothing.

Every repair is a package on disk in the profile, which the harness prefers to the one in its executable.
"""

from typing import NamedTuple

_DSH = "@deepseek-ai/dsh"


class Defects(NamedTuple):
    # Package to copy out of the executable -> the package from which it can be found.
    extract: dict[str, str]
    # Packages that cannot load and are not needed: a plugin that does nothing takes their place.
    silence: tuple[str, ...] = ()
    # Rows that fail in the stock profile, and that nothing here can mend.
    failing_rows: tuple[str, ...] = ()


DEFECTS = {
    "0.2.1-rc.2": Defects(
        extract={
            # The controller cannot find the picker, and without the controller the page does not load.
            f"{_DSH}-api-workspace-controller": f"{_DSH}-web-app",
            f"{_DSH}-host-directory-picker": f"{_DSH}-host-directory-picker-browse",
            # Its worker cannot start from inside the executable, so older sessions do not open.
            f"{_DSH}-session-persistence-jsonl": _DSH,
        },
        failing_rows=("office-to-pdf",),
    ),
    "0.1.5-rc.1": Defects(
        # The presets cannot be listed from inside the executable, so no session can be created.
        extract={f"{_DSH}-agent-presets": _DSH},
        # It imports a package that the wheel lacks, which stops the boot.
        silence=(f"{_DSH}-session-title-first-prompt-llm",),
    ),
}

# The newest session log that an older release reads.
SESSION_FORMATS = {"0.1.5-rc.1": 3}
