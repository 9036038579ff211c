"""A host on a small disk of its own, behind ssh and with its own clock; the changes made to it; and the faults."""

import json
import os
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress

from dshplay.system import processes
from support import ROOT, kill, lacking, tool
from support.power import policy
from support.sshd import Sshd
from support.workload import UNREACHABLE

# It says what the running harness was started with. `fatal` lets it pass the trial boot and fail the real one.
_PROBE = """import fs from "node:fs";
export function apply(_ctx, { row, fatal }) {
  if (fatal && !process.env.DSH_HOME.includes("scratch")) throw new Error("only the live harness fails");
  if (!process.env.DSH_HOME.includes("scratch")) fs.writeFileSync(process.env.PROBE, JSON.stringify({ bundle: %d, row, env: Number(process.env.GENERATION) }));
}
"""
# It takes part in every tool call, so its reload waits for those and holds new steps.
_LISTENER = 'export function apply(ctx, { generation }) { ctx.on("tools/execute", (_call, next) => next()) }\n'
# What each kind of change renews.
CHANGES = {
    "restart": (),
    "row": ("row", "note"),
    "env": ("row", "env", "note"),
    "bundle": ("bundle", "row", "note"),
    "reload": ("safe", "note"),
    "value": ("value", "note"),
    "listener": ("listener", "note"),
    "failing": ("row", "env", "note"),
    "failing row": ("row", "note"),
}
WITHOUT_RESTART = ("row", "reload", "value", "listener", "failing row")
_MAX_BYTES, _CALLS = 1_000_000, 10  # plus a generation, which tells the changes apart
# The rounds kill the harness often, and no change is to blame for that.
_RULES = "{on_crash_loop: keep}"
PHASES = ("trial", "draining", "draining", "stopping", "stopping", "starting", "starting", "rolling back")


class Host:
    def __init__(self, live):
        if sys.platform != "linux" or os.geteuid():
            lacking("Linux and root, for a disk that can be filled")
        self.live, self.site = live, (site := live.site)
        subprocess.run(
            [tool("cc"), "-shared", "-fPIC", "-o", site.root / "clock.so", ROOT / "tests/support/stand-ins/clock.c"],
            check=True,
        )
        (site.user / "clock").write_bytes(bytes(8))
        site.env["LD_PRELOAD"], live.env["PROBE"] = str(site.root / "clock.so"), str(live.file("running"))
        site.home.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m,mode=700", "none", site.home], check=True)
        kept = (
            "HOME",
            "PATH",
            "LD_PRELOAD",
            "DSHPLAY_STORE",
            "PKG_NATIVE_CACHE_PATH",
            "DEEPSEEK_BASE_URL",
            "DSH_TELEMETRY_DISABLED",
        )
        self.sshd = Sshd(site.root / "sshd", {name: site.env[name] for name in kept}, round_trip=0)
        site.write("hosts.yml", f"all: {{hosts: {{far: {{ansible_python_interpreter: {sys.executable}}}}}}}")
        self.state, self.setting = dict.fromkeys(("bundle", "row", "env", "safe", "value", "listener", "note"), 0), None

    def start(self):
        self.live.apply(self.live.tasks(self.tasks(self.state), _RULES))
        self.set_clock(-10_000)  # the harness refuses a cookie from the future
        self.live.log_in()
        self.set_clock(0)

    def tasks(self, state, fatal=False):
        self.site.bundle("probe", f"1.0.{state['bundle']}", {"row": 0}, _PROBE % state["bundle"])
        self.site.write("listener.mjs", _LISTENER)
        return policy(self.live, grace=0.5) + (
            "- dsh_bundle: {name: probe, source: probe}\n"
            f"- dsh_row: {{id: probe, config: {{row: {state['row']}, fatal: {json.dumps(fatal)}}}}}\n"
            f"- dsh_row: {{id: session-log-deepseek, config: {{enabled: false, maxBytes: {_MAX_BYTES + state['safe']}}}}}\n"
            f"- dsh_row: {{id: agent-loop, config: {{maxParallelToolCalls: {_CALLS + state['value']}}}}}\n"
            f"- dsh_row: {{id: listener, plugin: listener.mjs, config: {{generation: {state['listener']}}}}}\n"
            f"- dsh_env: {{name: GENERATION, value: {state['env']}}}\n"
            f"- copy: {{content: '{state['note']}', dest: '{{{{ dsh_home }}}}/note'}}\n"
        )

    def begin(self, change, number, remote):
        """Returns the command, and the state that it is to leave."""
        wanted = self.state | dict.fromkeys(CHANGES[change], number)
        playbook = self.site.playbook(self.live.tasks(self.tasks(wanted, change.startswith("failing")), _RULES))
        playbook.write_text(
            playbook.read_text().replace("hosts: localhost", "hosts: far" if remote else "hosts: localhost")
        )
        reach = ["-i", "hosts.yml", "--ssh-config", self.sshd.config] if remote else []
        command = self.site.start(*(["restart"] if change == "restart" else ["apply", "play.yml", "--json"]), *reach)
        return command, self.state if change.startswith("failing") else wanted

    def stored(self):
        """By the harness's own reading of the files."""
        home, rows = self.site.home, self.site.rows()
        return {
            "bundle": int(
                json.loads((self.site.profile / "node_modules/probe/package.json").read_text())["version"][4:]
            ),
            "row": rows["probe"]["config"]["row"],
            "env": int((home / ".env").read_text().partition("=")[2].strip("'\"\n")),
            "safe": rows["session-log-deepseek"]["config"]["maxBytes"] - _MAX_BYTES,
            "value": rows["agent-loop"]["config"]["maxParallelToolCalls"] - _CALLS,
            "listener": rows["listener"]["config"]["generation"],
            "note": int((home / "note").read_text()),
        }

    def faults(self, allowed):
        stored, running = self.stored(), json.loads(self.live.file("running").read_text() or "{}")
        if stored not in allowed:
            yield f"the home is {stored}, and not one of {allowed}"
        if running != {key: stored[key] for key in ("bundle", "row", "env")}:
            yield f"the harness runs {running}, and its home is {stored}"
        if self.live.api.rows()["probe"]["fiberPhase"] != "active":
            yield "the changed row is not active"
        if self.setting and self.site.rows()["agent-default-model"]["config"].get("model") != self.setting:
            yield f"the setting {self.setting} is lost"

    def close(self):
        self.sshd.close()
        self.live.close()
        subprocess.run(["umount", "--lazy", self.site.home], check=True)

    # The faults

    def kill_harness(self, random, command):
        for each in processes.harnesses_of(self.site.home):
            kill(each.pid)

    def kill_keeper(self, random, command):
        if keeper := self.live.status()["keeper"]:
            kill(keeper["pid"])

    def kill_caller(self, random, command):
        """With whatever carries its change out: the far end of ssh, or the keeper's job."""
        kill(command.pid)
        for pid in self.site.processes():
            with suppress(OSError):
                words = processes.process_table.arguments(pid)
                if "restart" in words or any("zlib.decompress" in word for word in words):
                    kill(pid)

    def pause(self, random, command):
        """As a plugin's endless loop or a swapping machine does."""
        status, seconds = self.live.status(), random.choice([1, 7])
        who, pid = random.choice([("harness", status["pid"]), ("keeper", (status["keeper"] or {}).get("pid"))])
        for number, wait in ((signal.SIGSTOP, seconds), (signal.SIGCONT, 0)) if pid else ():
            with suppress(ProcessLookupError):
                os.kill(pid, number)
            time.sleep(wait)
        return f"the {who} for {seconds} s"

    def drop_link(self, random, command):
        self.sshd.relay.cut()

    def fill_disk(self, random, command):
        subprocess.run(["dd", "if=/dev/zero", "bs=64k", f"of={self.site.home}/filler"], capture_output=True)
        time.sleep(random.uniform(0.5, 3))
        (self.site.home / "filler").unlink()

    def truncate_state(self, random, command):
        state = self.live.layout.state
        groups = [
            sorted(state.glob(pattern))
            for pattern in ("*.json", "*.json", "work/*/*.json", "work/*/*.json", "pending/*")
        ]
        path = random.choice(random.choice([group for group in groups if group]))
        with suppress(OSError):
            os.truncate(path, int(path.stat().st_size * random.choice([0, 0.5])))
        return path.relative_to(state)

    def jump_clock(self, random, command):
        # Forwards by less than max_age, past which work is held for a person on purpose.
        seconds = random.choice([-7200, -60, 90, 1500])
        self.set_clock(seconds)
        return seconds

    def set_clock(self, seconds):
        with (self.site.user / "clock").open("r+b") as clock:
            clock.write(struct.pack("q", seconds))

    def write_setting(self, random, command):
        name, deadline = f"model-{random.randrange(10**6)}", time.monotonic() + 20
        while self.setting != name and time.monotonic() < deadline:
            with suppress(*UNREACHABLE):
                self.live.api.call("settings/update", ns="agent-default-model", patch={"model": name})
                self.setting = name
            time.sleep(0.05)


FAULTS = (
    "kill_harness",
    "kill_keeper",
    "kill_caller",
    "pause",
    "drop_link",
    "fill_disk",
    "truncate_state",
    "jump_clock",
    "write_setting",
)
