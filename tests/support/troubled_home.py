"""The home of the fault run: its playbook, the kinds of change that are made to it, and what it holds.

A state gives, for each part of the home, the number of the round that last renewed it.
"""

import json
import re
from typing import NamedTuple

from support import ROOT
from support.power import policy

PLANTED = "pl4nt3d"  # every secret begins with this
FIRST_STATE = dict.fromkeys(("bundle", "row", "env", "safe", "value", "key", "listener", "server", "note"), 0)
# The rounds kill the harness often, and no change is to blame for that.
RULES = "{on_crash_loop: keep}"
POSTPONING_RULES = "{on_crash_loop: keep, on_timeout: later, drain_timeout: 2s}"
_MAX_BYTES, _CALLS = 1_000_000, 10  # plus a round's number, which tells the changes apart

# It says what the running harness was started with. `fatal` lets it pass the trial boot and fail the real one.
_PROBE = """import fs from "node:fs";
export async function apply(ctx, { row, fatal }) {
  if (process.env.DSH_HOME.includes("scratch")) return;
  if (fatal === "steps") {
    ctx.on("llm/stream", async function* ({ purpose }, next) {
      if (!purpose) throw new Error("sabotage");
      yield* next();
    });
    await new Promise((go) => setTimeout(go, 1500));
  }
  if (fatal) throw new Error(`only the live harness fails, with ${process.env.SERVICE_TOKEN}`);
  fs.writeFileSync(process.env.PROBE, JSON.stringify({ bundle: %d, row, env: Number(process.env.GENERATION) }));
}
"""
# It takes part in every tool call, so its reload waits for those and holds new steps.
_LISTENER = 'export function apply(ctx, { generation }) { ctx.on("tools/execute", (_call, next) => next()) }\n'
# It stands in for a person, who approves a session's calls by making a file.
_APPROVER = """import fs from "node:fs";
export function apply(ctx, { folder }) {
  ctx.on("approval/request", async ({ agent, signal }) => {
    while (!signal?.aborted && !fs.existsSync(`${folder}/${agent.id}-approved`)) await new Promise((go) => setTimeout(go, 100).unref());
    return "allowed-once";
  }, { prepend: true });
}
"""
# What `rescue` is to find. It spares the live harness, which a fault may start again before the rescue has ended.
CULPRIT = 'export function apply() { if (process.env.DSH_HOME.includes("scratch")) process.exit(3) }'

# The words of the lines of progress after which a fault may come.
_OF_RESTART = ("trial", "draining", "draining", "stopping", "stopping", "starting", "starting")
_OF_LIVE_CHANGE = ("trial", "to reload", "to reload", "to reload")
_OF_RELOAD = (*_OF_LIVE_CHANGE, "draining", "draining")
_OF_UNDO = ("rolling back", "rolling back")


class Change(NamedTuple):
    renews: tuple[str, ...]
    phases: tuple[str, ...]
    command: str = "apply"  # a `rollback` takes back a change that renews those parts
    fatal: bool | str = False
    is_postponed: bool = False

    @property
    def weight(self):
        """Those that take several boots are drawn less often."""
        return 1 if self.is_postponed or self.command in ("rollback", "rescue") else 2


_ENV = Change(("row", "env", "note"), _OF_RESTART)
_ROW = Change(("row", "note"), _OF_LIVE_CHANGE)
_KEY = Change(("value", "key", "note"), _OF_LIVE_CHANGE)
_LISTENER_ROW = Change(("listener", "note"), _OF_RELOAD)
_SERVER = Change(("server", "note"), _OF_RELOAD)
CHANGES = {
    "restart": Change((), _OF_RESTART, "restart"),
    "env": _ENV,
    "bundle": Change(("bundle", "row", "note"), _OF_RESTART),
    "row": _ROW,
    "value": Change(("value", "note"), _OF_LIVE_CHANGE),
    "key": _KEY,
    "reload": Change(("safe", "note"), _OF_LIVE_CHANGE),
    "listener": _LISTENER_ROW,
    "server": _SERVER,
    "failing": _ENV._replace(phases=_OF_RESTART + _OF_UNDO, fatal=True),
    "failing row": _ROW._replace(phases=_OF_LIVE_CHANGE + _OF_UNDO, fatal=True),
    "failing steps": _ROW._replace(phases=_OF_LIVE_CHANGE + _OF_UNDO, fatal="steps"),
    "rollback of env": _ENV._replace(command="rollback"),
    "rollback of key": _KEY._replace(command="rollback"),
    "rollback of listener": _LISTENER_ROW._replace(command="rollback"),
    "rollback of server": _SERVER._replace(command="rollback"),
    "postponed env": _ENV._replace(is_postponed=True),
    "postponed restart": Change((), _OF_RESTART, "restart", is_postponed=True),
    "postponed rollback": _ENV._replace(command="rollback", is_postponed=True),
    "rescue": Change((), _OF_RESTART, "rescue"),
}


def tasks(live, python, state, rules=RULES, fatal=False):
    live.site.bundle("probe", f"1.0.{state['bundle']}", {"row": 0}, _PROBE % state["bundle"])
    live.site.write("listener.mjs", _LISTENER)
    live.site.write("approver.mjs", _APPROVER)
    server = {
        "name": "tickets",
        "command": python,
        "args": ["-Sc", (ROOT / "tests/support/stand-ins/mcp_server.py").read_text(), "find", str(state["server"])],
        "env": {"TICKETS_TOKEN": f"{PLANTED}-server"},
    }
    more = policy(live, grace=0.5) + (
        "- dsh_bundle: {name: probe, source: probe}\n"
        f"- dsh_row: {{id: probe, config: {{row: {state['row']}, fatal: {json.dumps(fatal)}}}}}\n"
        f"- dsh_row: {{id: session-log-deepseek, config: {{enabled: false, maxBytes: {_MAX_BYTES + state['safe']}}}}}\n"
        f"- dsh_row: {{id: agent-loop, config: {{maxParallelToolCalls: {_CALLS + state['value']}}}}}\n"
        f"- dsh_row: {{id: listener, plugin: listener.mjs, config: {{generation: {state['listener']}}}}}\n"
        f"- dsh_row: {{id: approver, plugin: approver.mjs, config: {{folder: '{live.cwd}'}}}}\n"
        f"- dsh_mcp_server: {json.dumps(server)}\n"
        f"- dsh_env: {{name: GENERATION, value: {state['env']}}}\n"
        f"- copy: {{content: '{state['note']}', dest: '{{{{ dsh_home }}}}/note'}}\n"
    )
    return live.tasks(more, rules).replace("any-key", key_of(state))


def key_of(state):
    return f"{PLANTED}-key-{state['key']}"


def state_of(home, rows):
    """`rows` are by the harness's own reading of the files."""
    (server,) = (row["config"] for row in rows.values() if row.get("config", {}).get("serverName") == "tickets")
    return {
        "bundle": int(json.loads((home / "profiles/web/node_modules/probe/package.json").read_text())["version"][4:]),
        "row": rows["probe"]["config"]["row"],
        "env": int((home / ".env").read_text().partition("=")[2].strip("'\"\n")),
        "safe": rows["session-log-deepseek"]["config"]["maxBytes"] - _MAX_BYTES,
        "value": rows["agent-loop"]["config"]["maxParallelToolCalls"] - _CALLS,
        "key": int(re.search(r"-key-(\d+)", (home / ".credentials.yaml").read_text())[1]),
        "listener": rows["listener"]["config"]["generation"],
        "server": int(server["args"][-1]),
        "note": int((home / "note").read_text()),
    }
