"""One real home goes through many changes and restarts under live work, and nothing of dshplay's keeps growing."""

import os
import re
from pathlib import Path

from support.growth import growth, stored_under
from support.model import say
from support.webhook import Webhook

from dshplay import store
from dshplay.keeper import harness_log, process

ROUNDS = int(os.environ.get("ENDURANCE_ROUNDS", "24"))
CYCLE = 4  # rounds, after which each kind has come once
FAILS = "- dsh_env: {name: LEVEL, value: never-kept}\n- command: 'false'"


def give_own_store(site):
    """So that no other test's files are counted. Only the large downloads are shared."""
    own = site.root / "store"
    own.mkdir()
    for name in ("runtimes", "tools"):
        (own / name).symlink_to(store.root() / name)
    site.env["DSHPLAY_STORE"] = str(own)
    return own


def one_round(live, number):
    """Make one change, and disturb the harness in one way. Each kind of change has new content each time."""
    site, kind = live.site, number % CYCLE
    site.bundle("notes", f"1.0.{1000 + number}")
    site.write("own.mjs", f"export function apply() {{}} // {number:04}\n")
    changes = (
        "- dsh_bundle: {name: notes, source: notes}",
        "- dsh_row: {id: own, plugin: own.mjs}",
        f"- dsh_row: {{id: system-prompt, config: {{personaPrefix: Round {number:04}.}}}}",
        f"- dsh_credential: {{name: DEEPSEEK_API_KEY, value: a-key-of-round-{number:04}}}",
    )
    live.apply(changes[kind])
    if kind == 0:
        live.kill()
    elif kind == 1:
        live.apply(FAILS, rc=1)
    elif kind == 2:
        live.run("rollback")
    else:
        live.run("restart", "--session", "goal", "--mission", f"round {number}")
    live.goes_on("goal")


def of_process(pid):
    facts = dict(re.findall(r"(\w+):\s+(\d+)", Path(f"/proc/{pid}/status").read_text()))
    return {"kilobytes in the keeper": int(facts["VmRSS"]), "handles in the keeper": len(os.listdir(f"/proc/{pid}/fd"))}


def slack(name, figure):
    # A record of work, or a connection, may come or go at the moment of measuring.
    return {"files": 2, "handles": 3, "bytes": figure // 20 + 4096, "kilobytes": 1024}[name.split()[0]]


def fill(log, size):
    with log.open("ab") as file:
        file.write(b"an old line\n" * (size // 12))


def test_nothing_grows(live):
    site, state, measured = live.site, live.layout.state, []
    own_store = give_own_store(site)
    with Webhook() as hook:
        site.env["no_proxy"] = "127.0.0.1," + site.env.get("no_proxy", "")
        live.start(f"- dsh_alerts: {{url: '{hook.url}'}}\n").goal("goal", say(1))
        keeper = live.status()["keeper"]["pid"]
        for number in range(ROUNDS):
            # Months of output, so that the logs reach their limits again and again.
            fill(state / "keeper.log", 1 << 19)
            fill(live.layout.log, 3 << 20)
            one_round(live, number)
            if number + 1 in (ROUNDS // (2 * CYCLE) * CYCLE, ROUNDS // CYCLE * CYCLE):
                live.until(lambda: not live.run("status", "--json").host["alerts"]["waiting"])
                # Not the harness's sessions, nor pnpm's store, which grow with the work and are not dshplay's to delete.
                places = state, site.profile, site.profile / ".dshplay", own_store, site.user / ".local/state"
                measured.append(stored_under(*places))
                measured[-1].update(of_process(keeper))
    print(*(f"{name}: {measured[0][name]}, then {figure}" for name, figure in sorted(measured[1].items())), sep="\n")
    assert live.status()["keeper"]["pid"] == keeper and hook.events().count("rollback") == sum(
        each % CYCLE in (1, 2) for each in range(ROUNDS)
    )
    assert growth(*measured, slack) == {}
    for name, limit in (("keeper.log", process._LOG_BYTES), ("harness.log", harness_log.LIMIT)):
        assert sum(path.stat().st_size for path in state.glob(f"{name}*")) < 3 * limit
