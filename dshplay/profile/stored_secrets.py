"""The secrets that a home already holds, which a run must keep out of its output and its command lines."""

from __future__ import annotations

from contextlib import suppress

from dshplay.errors import Problem
from dshplay.harness import dotenv, packages
from dshplay.profile.stage import Stage
from dshplay.secrets import Secrets, has_key_shape


def _credentials(stage: Stage) -> Secrets:
    found = Secrets()
    with suppress(Problem, OSError):
        found.add_all(packages.section(stage.load(stage.layout.credentials, private=True), "refs"))
    return found


def refuse_secrets(stage: Stage, argv: list[str], instead: str) -> None:
    """Refuse a command line that holds a secret, since every user of a host can read it."""
    line = " ".join(argv)
    # A short credential is a placeholder, and may be any word.
    if has_key_shape(line) or any(len(each) >= 12 and each in line for each in _credentials(stage).values):
        raise Problem("this would put a secret on a command line, which others can read", f"pass it by {instead}")


def learn_stored_secrets(stage: Stage) -> None:
    stage.secrets.values |= _credentials(stage).values
    with suppress(Problem, OSError):
        stage.secrets.add_named(dotenv.values((stage.read(stage.layout.env) or b"").decode(errors="replace")))
    with suppress(Problem, OSError):
        if service := stage.service():
            stage.secrets.add_named([service.env, service.inherited])
