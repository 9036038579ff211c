"""Where things are in a harness home."""

from __future__ import annotations

import os
from pathlib import Path

from dshplay.errors import Problem

PATCH = "cordis.patch.yml"
MANIFEST = "package.json"
WORKSPACE = "pnpm-workspace.yaml"
LOCKFILE = "pnpm-lock.yaml"
OURS = ".dshplay"
ARCHIVES = f"{OURS}/bundles"
REPAIR_SPEC = f"link:{OURS}/repairs/"
COMPANION_ROW = "dshplay"


def default_home() -> Path:
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh").expanduser().absolute()


def check_profile_name(name: str) -> None:
    if name in ("", ".", "..", "node_modules") or "/" in name or "\\" in name or name.startswith("-"):
        raise Problem(f"'{name}' cannot be the name of a profile", "use a plain name, such as web")


class Layout:
    """One home, and the profile in it that is being worked on."""

    def __init__(self, home: Path, profile_name: str = "web") -> None:
        check_profile_name(profile_name)
        self.home = home
        self.profile_name = profile_name
        # The harness reserves this name for the Desktop application, and its command refuses to boot it.
        self.is_desktop = profile_name.lower() == "desktop"
        self.home_patch = home / PATCH
        self.env = home / ".env"
        self.credentials = home / ".credentials.yaml"
        self.settings = home / "settings.yaml"
        self.skills = home / "skills"
        self.state = home / OURS
        self.service = self.state / "service.json"
        self.log = self.state / "harness.log"
        self.policy = self.state / "policy.json"
        self.profile = home / "profiles" / profile_name
        self.patch = self.profile / PATCH
        self.manifest = self.profile / MANIFEST
        self.workspace = self.profile / WORKSPACE
        self.node_modules = self.profile / "node_modules"
        self.profile_state = self.profile / OURS

    @classmethod
    def chosen(cls, home: str | None, profile: str | None) -> Layout:
        """Make the layout that --home and --profile name."""
        return cls(Path(home).expanduser().absolute() if home else default_home(), profile or "web")
