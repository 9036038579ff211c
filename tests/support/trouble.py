"""The hosts of the fault run, and the faults that can befall each."""

import copy
import json
import os
import re
import signal
import struct
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from dshplay.harness.syntax.document import parse
from dshplay.protocol.service_spec import read_service
from dshplay.system import locks, processes
from support import ROOT, kill, lacking, tool, troubled_home
from support.live import CONTINUE, Live
from support.model import bash, say
from support.sshd import Sshd
from support.troubled_home import CULPRIT, FIRST_STATE, PLANTED, RULES
from support.workload import UNREACHABLE, pause_goal

_EVERYWHERE = ("kill_harness", "kill_keeper", "kill_caller", "pause", "drop_link", "truncate_state", "write_setting")


class TroubledHost:
    """What is the same under any service manager. Each fault is a method, and may return a detail for the story."""

    def __init__(self, live, home, python):
        self.live, self.site, self.home, self.python = live, live.site, home, python
        self.state_directory = home / ".dshplay"
        live.env |= {"PROBE": str(live.cwd / "running"), "SERVICE_TOKEN": f"{PLANTED}-service"}
        self.state, self.setting = FIRST_STATE, None
        self._dumped = None, None

    def start(self):
        self.apply(self.state)
        self.live.log_in()

    def tasks(self, state, **options):
        return troubled_home.tasks(self.live, self.python, state, **options)

    def apply(self, state, rules=RULES):
        """A change that meets no fault."""
        self.live.apply(self.tasks(state, rules=rules))
        self.state = state

    def begin(self, change, wanted, remote):
        """Start the command of a change."""
        words = {"apply": ["play.yml", "--json"], "rescue": ["--yes"]}.get(change.command, [])
        self.write_playbook(self.tasks(wanted, fatal=change.fatal), remote)
        return self.site.start(change.command, *words, *self.reach(remote))

    def is_changing(self):
        return locks.is_held(self.state_directory / "lock") or (self.state_directory / "pending").exists()

    def keeper_log(self):
        return (self.state_directory / "keeper.log").read_text(errors="replace")

    # A culprit for `rescue`

    def _manifest(self):
        return json.loads((self.home / "profiles/web/package.json").read_text())

    @property
    def has_culprit(self):
        return "culprit" in self._manifest()["dsh"]["profile"]["bundles"]

    def list_culprit(self, is_listed):
        profile, manifest = self.home / "profiles/web", self._manifest()
        if not (profile / "node_modules/culprit").exists():
            made = self.site.bundle("culprit", code=CULPRIT)
            subprocess.run(["cp", "-r", made, profile / "node_modules"], check=True)
            subprocess.run(["chown", "-R", "--reference", profile, profile / "node_modules/culprit"], check=True)
        others = [name for name in manifest["dsh"]["profile"]["bundles"] if name != "culprit"]
        manifest["dsh"]["profile"]["bundles"] = others + ["culprit"] * is_listed
        (profile / "package.json").write_text(json.dumps(manifest, indent=2))

    # What must hold

    def rows(self):
        files = [path.read_bytes() for path in sorted(self.home.glob("profiles/web/*.*")) if path.is_file()]
        if files != self._dumped[0]:  # asking the harness takes most of a second
            self._dumped = files, {row.get("id"): row for row in self.dump()}
        return self._dumped[1]

    def stored(self):
        return troubled_home.state_of(self.home, self.rows())

    def faults(self, allowed):
        stored, running = self.stored(), json.loads(self.live.file("running").read_text() or "{}")
        if stored not in allowed:
            yield f"the home is {stored}, and not one of {allowed}"
        if running != {key: stored[key] for key in ("bundle", "row", "env")}:
            yield f"the harness runs {running}, and its home is {stored}"
        if self.live.model.of()[-1].key != troubled_home.key_of(stored):
            yield "the model is sent another key than the home holds"
        if self.live.api.rows()["probe"]["fiberPhase"] != "active":
            yield "the changed row is not active"
        if self.setting and self.rows()["agent-default-model"]["config"].get("model") != self.setting:
            yield f"the setting {self.setting} is lost"

    def check_at_the_end(self):
        """A new agent can work, and no secret shows."""
        live = self.live
        live.session("last", bash("echo works-$((6*7))"))
        live.until(lambda: live.model.finished("last"))
        assert "works-42" in live.model.of("last")[-1].history
        shown = {"keeper.log": self.keeper_log(), "command lines": str([*map(_arguments, self.processes())])}
        shown |= {command: live.run(command, rc=None).output for command in ("status", "logs")}
        for place, text in shown.items():
            assert PLANTED not in text, f"a secret shows in {place}:\n{text}"

    def close(self):
        pass

    def begin_round(self, number):
        pass

    def stand_in_for_a_manager(self):
        """Start the keeper on a host that has no service manager, if nothing is left to do so. Returns whether."""
        return False

    def end_round(self, has_fired):
        """`has_fired` says whether the power action has come."""

    # The faults

    def kill_harness(self, random, command):
        for pid in self.harness_pids():
            kill(pid)

    def kill_keeper(self, random, command):
        if pid := self._keeper_pid():
            kill(pid)

    def _keeper_pid(self):
        keeper = self.live.status().get("keeper")
        return keeper and self.seen_from_here(keeper["pid"])

    def kill_caller(self, random, command):
        """With whatever carries its change out: the far end of ssh, or the keeper's worker."""
        if command.poll() is None:
            kill(command.pid)
        for pid in self.changers():
            kill(pid)

    def changers(self):
        for pid in self.processes():
            words = _arguments(pid)
            is_worker = {"restart", "later"} & {*words} and any(word.endswith("__main__.py") for word in words)
            if is_worker or any("zlib.decompress" in word for word in words):
                yield pid

    def pause(self, random, command):
        """As a plugin's endless loop or a swapping machine does."""
        seconds, who = random.choice([1, 7]), random.choice(["harness", "keeper"])
        pid = next(iter(self.harness_pids()), None) if who == "harness" else self._keeper_pid()
        for number, wait in ((signal.SIGSTOP, seconds), (signal.SIGCONT, 0)) if pid else ():
            with suppress(ProcessLookupError):
                os.kill(pid, number)
            time.sleep(wait)
        return f"the {who} for {seconds} s"

    def drop_link(self, random, command):
        self.relay.cut()

    def truncate_state(self, random, command):
        state = self.state_directory
        patterns = ("*.json", "*.json", "work/*.json", "work/*/*.json", "work/*/*.json", "pending/*")
        groups = [sorted(state.glob(pattern)) for pattern in patterns]
        path = random.choice(random.choice([group for group in groups if group]))
        with suppress(OSError):
            os.truncate(path, int(path.stat().st_size * random.choice([0, 0.5])))
        return path.relative_to(state)

    def write_setting(self, random, command):
        name, deadline = f"model-{random.randrange(10**6)}", time.monotonic() + 20
        self.setting = None  # a write whose answer is lost may have replaced it
        while self.setting != name and time.monotonic() < deadline:
            with suppress(*UNREACHABLE):
                self.live.api.call("settings/update", ns="agent-default-model", patch={"model": name})
                self.setting = name
            time.sleep(0.05)


def _arguments(pid):
    with suppress(OSError):
        return processes.process_table.arguments(pid)
    return []


class Host(TroubledHost):
    """A plain process on a small disk of its own, behind ssh and with its own clock."""

    FAULTS = (*_EVERYWHERE, "fill_disk", "jump_clock")

    def __init__(self, live):
        if sys.platform != "linux" or os.geteuid():
            lacking("Linux and root, for a disk that can be filled")
        super().__init__(live, live.site.home, sys.executable)
        site = live.site
        subprocess.run(
            [tool("cc"), "-shared", "-fPIC", "-o", site.root / "clock.so", ROOT / "tests/support/stand-ins/clock.c"],
            check=True,
        )
        (site.user / "clock").write_bytes(bytes(8))
        site.env["LD_PRELOAD"] = str(site.root / "clock.so")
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
        self.relay = self.sshd.relay
        site.write("hosts.yml", f"all: {{hosts: {{far: {{ansible_python_interpreter: {sys.executable}}}}}}}")

    def start(self):
        self.apply(self.state)
        self.log_in(self.live)

    def log_in(self, live):
        self.set_clock(-10_000)  # the harness refuses a cookie from the future
        live.log_in()
        self.set_clock(0)

    def write_playbook(self, tasks, remote):
        playbook = self.site.playbook(tasks)
        if remote:
            playbook.write_text(playbook.read_text().replace("hosts: localhost", "hosts: far"))

    def reach(self, remote):
        return ["-i", "hosts.yml", "--ssh-config", self.sshd.config] if remote else []

    def dump(self):
        return self.site.dump()

    def processes(self):
        return self.site.processes()

    def harness_pids(self):
        return [each.pid for each in processes.harnesses_of(self.home)]

    def seen_from_here(self, pid):
        return pid

    def begin_round(self, number):
        self.set_clock(0)

    def stand_in_for_a_manager(self):
        has_keeper_or_worker = any(str(self.home) in _arguments(pid) for pid in self.processes())
        if has_keeper_or_worker or self.harness_pids() or locks.is_held(self.state_directory / "lock"):
            return False
        subprocess.run(read_service(self.live.layout).revive, env=self.site.env, check=True, capture_output=True)
        return True

    def close(self):
        self.sshd.close()
        self.live.close()
        subprocess.run(["umount", "--lazy", self.site.home], check=True)

    def fill_disk(self, random, command):
        subprocess.run(["dd", "if=/dev/zero", "bs=64k", f"of={self.site.home}/filler"], capture_output=True)
        time.sleep(random.uniform(0.5, 3))
        (self.site.home / "filler").unlink()

    def jump_clock(self, random, command):
        # Forwards by less than max_age, past which work is held for a person on purpose.
        seconds = random.choice([-7200, -60, 90, 1500])
        self.set_clock(seconds)
        return seconds

    def set_clock(self, seconds):
        with (self.site.user / "clock").open("r+b") as clock:
            clock.write(struct.pack("q", seconds))


class HostWithTwoHomes(Host):
    """The same user has a second home. Its goal notices nothing, and a power action waits for it."""

    def __init__(self, live):
        super().__init__(live)
        site = copy.copy(live.site)
        site.home, site.project = site.user / "second", site.root / "second-project"
        site.env = site.env | {"DSH_HOME": str(site.home)}
        site.project.mkdir()
        self.neighbour = Live(site)

    def start(self):
        super().start()
        self.neighbour.apply(self.neighbour.tasks())
        self.log_in(self.neighbour)
        self._neighbour_pid = self.neighbour.status()["pid"]

    def begin_round(self, number):
        super().begin_round(number)
        self._goal = f"r{number}neighbour"
        self.neighbour.goal(self._goal, say(0.5))

    def end_round(self, has_fired):
        neighbour = self.neighbour
        neighbour.goes_on(self._goal)
        neighbour.goes_on(self._goal)  # by now the grace has passed
        assert not has_fired(), "the power action has not waited for the other home"
        assert not any(each.session == self._goal for each in neighbour.model.cut), "the other home's work was cut off"
        assert neighbour.status()["pid"] == self._neighbour_pid and not neighbour.model.heard(self._goal, CONTINUE)
        pause_goal(neighbour, self._goal)

    def close(self):
        self.neighbour.close()
        super().close()


class HostUnderSystemd(TroubledHost):
    """A sandbox host, whose files and processes are reached from outside."""

    FAULTS = (*_EVERYWHERE, "systemctl_restart", "reboot")

    def __init__(self, live):
        self.guest, self.relay = live.guest, live.guest.relay
        user = Path(f"/proc/{self.guest.process.pid}/root{self.guest.work}/root{live.cwd}")
        live.file = user.joinpath  # through the guest's mount, so that it sees what we write
        super().__init__(live, user / ".dsh", "/usr/bin/python3")

    def write_playbook(self, tasks, remote):
        self.live.playbook(tasks)

    def reach(self, remote):
        return self.live.reach

    def dump(self):
        harness = f"~/.local/share/dshplay/runtimes/{self.site.version}/*/runtime/deepseek*x64"
        return parse("dump", self.guest.ops.check_output(f"{harness} --profile web --dump-config").encode()).value

    def processes(self):
        """Only what the guest has started is in its network."""
        network = os.readlink(f"/proc/{self.guest.process.pid}/ns/net")
        for pid in processes.process_table.pids():
            with suppress(OSError):
                if os.readlink(f"/proc/{pid}/ns/net") == network:
                    yield pid

    def harness_pids(self):
        found = []
        for pid in self.processes():
            with suppress(OSError):
                if "dshplay-harness.service" in Path(f"/proc/{pid}/cgroup").read_text() and "--patch" in _arguments(
                    pid
                ):
                    found.append(pid)
        return found

    def seen_from_here(self, pid):
        for each in self.processes():
            with suppress(OSError):
                ids = re.search(r"NSpid:(.*)", Path(f"/proc/{each}/status").read_text())[1].split()
                if len(ids) > 2 and int(ids[-1]) == pid:  # the guest's own namespace is inside that of its launcher
                    return each
        return None

    def systemctl_restart(self, random, command):
        self.guest.ops.run("systemctl --user restart dshplay-harness")

    def reboot(self, random, command):
        self.guest.reboot()
