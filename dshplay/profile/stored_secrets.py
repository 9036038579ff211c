"""The secrets that a home already holds, which a run must keep out of its output and its command lines."""

from __future__ import annotations

from contextlib import suppress

from dshplay.errors import Problem
from dshplay.harness import dotenv, packages
from dshplay.profile.stage import Stage
from dshplay.secrets import Secrets, shapes
from dshplay.secrets.known import texts_in
from dshplay.secrets.names import Hint, Secrecy, mentions_a_secret

# A shorter stored value may be a placeholder, and so any word.
_SHORTEST_REFUSED = 12


def _credentials(stage: Stage) -> Secrets:
    found = Secrets()
    with suppress(Problem, OSError):
        stored = stage.load(stage.layout.credentials, private=True)
        for text in texts_in([*packages.section(stored, "refs").values()]):
            found.add(text, Secrecy.CERTAIN if len(text) >= _SHORTEST_REFUSED else Secrecy.HIDDEN)
        found.add_named(packages.section(stored, "records"))
    return found


def refuse_secrets(stage: Stage, argv: list[str], instead: str) -> None:
    """Refuse a command line that holds a secret, since every user of a host can read it."""
    line = " ".join(argv)
    certain = stage.secrets.certain | _credentials(stage).certain
    if any(each in line for each in certain) or shapes.find(line, Secrecy.CERTAIN):
        raise Problem("this would put a secret on a command line, which others can read", f"pass it by {instead}")


def learn_stored_secrets(stage: Stage) -> None:
    layout, found = stage.layout, _credentials(stage)
    with suppress(Problem, OSError):
        found.add_named(dotenv.values((stage.read(layout.env) or b"").decode(errors="replace")))
    with suppress(Problem, OSError):
        found.add_named((stage.read(layout.profile / ".npmrc") or b"").decode(errors="replace").splitlines())
    with suppress(Problem, OSError):
        if service := stage.service():
            found.add_named([service.env, service.inherited])
    with suppress(Problem, OSError):
        for path in (layout.home / "secrets").glob("*/*/*"):  # a file for each secret of an MCP server
            found.add_named((stage.read(path) or b"").decode(errors="replace"), Hint.SURE)
    with suppress(Problem, OSError):
        if webhook := stage.read_state(layout.policy).get("alerts", {}).get("url"):
            found.add(webhook)
            # Its token is in the path or the query, which a log may show without the server.
            if len(path_and_query := "".join(webhook.split("/", 3)[3:])) >= _SHORTEST_REFUSED:
                found.add(path_and_query)
    for path in (layout.patch, layout.home_patch):
        with suppress(Problem, OSError):
            text = (stage.read(path) or b"").decode(errors="replace")
            if mentions_a_secret(text) or shapes.find(text):  # most hold none, and need not be parsed for this
                found.add_named(stage.load(path))
    stage.secrets.update(Secrets(found.values, (each for each in found.certain if len(each) >= _SHORTEST_REFUSED)))
