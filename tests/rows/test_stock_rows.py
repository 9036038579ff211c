"""Every active row of the stock profile is changed under live work, and nothing is lost.

The change is a config key that no plugin reads. It makes the harness dispose the plugin and load it again, as a real
change does, and leaves its behaviour as it was, so that the same work can judge every row.
"""

from collections import Counter

import pytest
from support.busy import Busy
from support.live import CONTINUE
from support.model import bash, say

SHARDS = 2
PLAY = "vars: {dsh_accept: [unknown-config-key, preset-row]}"


def change(row):
    return f"- dsh_row: {{id: '{row}', config: {{changedByTheTest: true}}}}"


def forecasts(live, shard=slice(None)):
    """What `--check` says of each row that can be changed so."""
    active = {name for name, row in live.api.rows().items() if row["fiberPhase"] == "active"}
    found = {}
    for row in sorted(active & live.site.rows().keys())[shard]:
        host = live.apply(change(row), "--check", rc=None, play=PLAY)
        if not host["failed"]:
            (found[row],) = host["harness"]
    return found


def test_at_least_two_thirds_need_no_restart(live):
    Busy(live.start(), goals=1, has_long_work=False)
    found = forecasts(live)
    ways = Counter(each["way"] for each in found.values())
    print(dict(ways), "restart:", *(row for row, each in found.items() if each["way"] == "restart"))
    assert ways.total() > 150 and ways["restart"] <= ways.total() / 3


def make_change(live, row, way):
    host = live.apply(change(row), rc=None, play=PLAY)
    if host["failed"]:
        # A schema that allows no other key.
        assert "in the trial boot" in host["tasks"][-1]["msg"], host
        return "refused by the trial"
    assert host["harness"][0]["way"] == way, (row, host)
    return way


@pytest.mark.parametrize("shard", range(SHARDS))
def test_nothing_is_lost(live, shard):
    busy = Busy(live.start(rules="{ignore_jobs: ['*sleep 3600']}"), answer=1.5)
    foretold, ways = forecasts(live, slice(shard, None, SHARDS)), {}
    for row, effect in foretold.items():
        if effect["way"] != "restart" and not effect["waits_for"]:
            with busy.undisturbed(longest_pause=None):
                ways[row] = make_change(live, row, effect["way"])
    busy.check()

    # These wait for the long call, so each gets work that ends: a tool call with a prompt behind it, and a job.
    for number, row in enumerate(sorted(foretold.keys() - ways.keys())):
        name = f"work{number}"
        job = bash(f"sleep 5; echo {name}-job >> marks", run_in_background=True)
        live.session(name, job, bash(f"sleep 4; echo {name}-call >> marks"), say())
        live.prompt(name, f"{name}queued")
        ways[row] = make_change(live, row, foretold[row]["way"])
        live.until(lambda name=name: live.model.finished(f"{name}queued") and f"{name}-job" in live.marks())
        busy.go_on()
        assert [live.marks().count(f"{name}-{what}") for what in ("job", "call")] == [1, 1], row
        assert live.model.prompts(name) == [name, f"{name}queued"] and not live.model.cut, row
        assert ways[row] == "restart" or not live.model.heard(name, CONTINUE), row
    for way in sorted(set(ways.values())):
        rows = [row for row in ways if ways[row] == way]
        print(f"{way}, {len(rows)}: {' '.join(rows)}")
