"""A managed harness with a scripted model, and the mix of work that must survive."""

import json
import os
import re
import subprocess
from datetime import datetime

from dshplay.harness.layout import Layout
from dshplay.service.status import login_url, status
from support import eventually, free_port, kill
from support.harness_api import Api
from support.model import Model, bash, call, say

CONTINUE = "The harness was restarted during your turn"


class Live:
    manager = "process"

    def __init__(self, site):
        self.site, self.model, self.port = site, Model(), free_port()
        self.layout, self.cwd = Layout(site.home), site.project
        self.env = {"DEEPSEEK_BASE_URL": self.model.url, "DSH_PERMISSION_MODE": "danger-full-access"}

    def runtime(self):
        return f"- dsh_runtime: {{version: {self.site.version}}}\n- dsh_credential: {{name: DEEPSEEK_API_KEY, value: any-key}}\n"

    def tasks(self, more="", rules=None):
        service = f"- dsh_service: {{manager: {self.manager}, port: {self.port}, env: {json.dumps(self.env)}}}\n"
        return self.runtime() + service + (f"- dsh_resume_rules: {rules}\n" if rules else "") + more

    def run(self, *args, rc=0):
        return self.site.run(*args, rc=rc)

    def apply(self, tasks, *args, rc=0, play=""):
        return self.site.apply(tasks, *args, rc=rc, play=play).host

    def start(self, more="", rules=None):
        self.apply(self.tasks(more, rules))
        return self.log_in()

    def log_in(self):
        self.api = Api(login_url(self.layout))
        return self

    def end(self, pid):
        kill(pid)

    def start_by_hand(self, cwd=None):
        self.site.apply(self.runtime())
        argv, env = [self.site.dsh_bin, "web", "--no-open", "--port", str(self.port)], self.site.env | self.env
        process = subprocess.Popen(
            argv, env=env, cwd=cwd or self.site.user, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        self.api = Api(process.stdout.readline().split()[-1])
        return process

    def status(self):
        return status(self.layout)

    def log(self):
        return "\n".join(
            path.read_text("utf-8")[-6000:]
            for path in (self.layout.state / "keeper.log", self.layout.log)
            if path.exists()
        )

    def last_stop(self):
        """When the keeper last saw a harness go, or 0."""
        times = re.findall(r"(?m)^(.*),(\d+) INFO the harness \S+ has gone$", self.log())
        return max((datetime.fromisoformat(".".join(each)).timestamp() for each in times), default=0)

    def until(self, condition, timeout=60):
        return eventually(condition, timeout, self.log)

    def kill(self, number=9, wait=True):
        before = self.status()
        os.kill(before["pid"], number)
        if wait:
            self.reborn(before)

    def reborn(self, before):
        self.until(
            lambda: (now := self.status())["state"] == "online" and now["boot_id"] not in (None, before["boot_id"])
        )

    def settled(self):
        self.until(
            lambda: (
                (now := self.status())["state"] == "online"
                and now.get("pending") == []
                and not any(each["doing"] for each in now["sessions"])
            )
        )

    def session(self, name, *steps):
        """Starts a session of that name with one prompt, and waits until the model has it."""
        self.api.create(self.cwd, name)
        self.prompt(name, name, *steps)
        self.until(lambda: self.model.of(name))
        return name

    def prompt(self, session, name, *steps):
        self.api.prompt(session, self.model.script(name, *steps))

    def goal(self, name, *steps, rounds=100_000):
        self.api.create(self.cwd, name)
        objective = self.model.script(name, *(steps or [say(0.3)]))
        self.api.call("goals/create", agentId=name, request={"objective": objective, "maxGoalRounds": rounds})
        self.until(lambda: self.model.of(name))

    def goes_on(self, session):
        rounds = self.model.heard(session, "<goal_round>")
        self.until(lambda: self.model.heard(session, "<goal_round>") >= rounds + 2)

    def queue(self, session):
        page = self.api.sessions()[session]["projections"]["values"].get("inbox") or {}
        return [(message["id"], message["content"][0]["text"]) for message in page.get("next-turn", ())]

    def stop(self, session):
        self.api.call("session/cancel", request={"sessionId": session})
        self.until(lambda: not self.api.sessions()[session]["running"])

    def file(self, name):
        return self.cwd / name

    def marks(self):
        return self.file("marks").read_text().split() if self.file("marks").exists() else []

    def long_call(self, name, **more):
        """A tool call that lasts until the file `go` exists."""
        return bash(
            f"echo {name}-began >> marks; for i in $(seq 1500); do test -e go && break; sleep 0.1; done; echo {name}-ended >> marks",
            **more,
        )

    def go(self):
        self.file("go").touch()

    def when_draining(self, then=None):
        self.until(lambda: self.status().get("waiting_for"))
        (then or self.go)()

    def while_draining(self, *args, rc=0):
        """Runs a command, and ends the long calls once it is waiting for them."""
        process = self.site.start(*args)
        self.until(
            lambda: (
                process.poll() is not None
                or any("tool call" in each or "job" in each for each in self.status().get("waiting_for", ()))
            )
        )
        self.go()
        output = "".join(process.communicate())
        assert process.returncode == rc and "Traceback" not in output, output + self.log()
        return output

    def close(self):
        self.site.close()
        self.model.shutdown()
        self.model.server_close()


class Mix:
    """A looping goal, a long tool call with two prompts queued, a subagent, and a session that a person stopped."""

    def __init__(self, live):
        self.live, model = live, live.model
        live.session("stopped", say(600))
        live.prompt("stopped", "left")
        live.stop("stopped")
        live.until(lambda: model.cut)
        model.cut.clear()
        live.goal("goal")
        live.session("busy", live.long_call("busy"), bash("echo next-step >> marks"))
        live.prompt("busy", "first")
        live.prompt("busy", "second")
        live.session(
            "parent",
            call("subagent", description="child", prompt=model.script("child", live.long_call("child"), say(0.2))),
        )
        live.until(lambda: {"busy-began", "child-began"} <= {*live.marks()} and model.finished("parent"))

    def check(self, clean, resumes=(1,)):
        """`clean` is for an interruption that was drained first."""
        live, model = self.live, self.live.model
        live.go()
        live.until(lambda: all(map(model.finished, ("first", "second", "child"))) and "next-step" in live.marks())
        live.until(lambda: "finished and will do no further work" in model.of("parent")[-1].history)
        live.goes_on("goal")
        child = model.of(script="child")[0].session
        assert model.prompts("busy") == ["busy", "first", "second"]
        assert model.prompts(child) == ["child"]
        for session in ("busy", child):
            # While a drain waits for other long work, an agent goes on. One that has finished by then is told nothing.
            has_finished_first = clean and model.of(session)[-1].ended < live.last_stop()
            expected = range(max(resumes)) if has_finished_first else resumes
            assert model.heard(session, CONTINUE) in expected, live.log()
        assert [live.marks().count(mark) for mark in ("busy-began", "child-began", "next-step")] == [1, 1, 1]
        assert model.of("busy")[-1].tools == model.of("busy")[0].tools
        assert len(model.of("stopped")) == 1
        live.until(lambda: [text for _, text in live.queue("stopped")] == ["#left#"])
        if clean:
            assert not model.cut and {"busy-ended", "child-ended"} <= {*live.marks()}
            assert "outcome" not in model.of("busy")[-1].history.split("#busy#")[1]
            assert all(
                count == 1 for name in ("busy", "first", "second", "child") for count in model.answers(name).values()
            )
