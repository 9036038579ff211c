"""The further kinds of work that a round of faults can have. Each is judged from the model's records and the disk.

`faults(may_cut)` says what is wrong once the round has wound down. With `may_cut`, the fault is one that can end
running work; the agent must then have been told.
"""

import base64
import re
import uuid

from support.model import bash, call, say
from support.troubled_home import PLANTED

_CUT_OFF = "was cut off"


class SideWork:
    def __init__(self, work):
        self.work, self.live, self.model = work, work.live, work.live.model
        self.name = work.tag + type(self).__name__.lower()
        self._has_asked = False
        self.start()

    def for_a_while(self):
        """A command that outlasts a trial, and that a drain can wait for."""
        return f"for i in $(seq 20); do test -e {self.work.tag}-go && break; sleep 0.25; done"

    def ask(self, *steps):
        """Prompt the session once more, only the first time. Returns whether the model has finished with that."""
        name = f"{self.name}again"
        if not self._has_asked:
            self.live.prompt(self.name, name, *steps)
            self._has_asked = True
        return self.model.finished(name)

    def history(self):
        return self.model.of(self.name)[-1].history


class Job(SideWork):
    def start(self):
        self.live.session(self.name, bash(f"{self.for_a_while()}; echo result-$((6*7))", run_in_background=True))
        self.live.until(lambda: self.model.finished(self.name))

    def faults(self, may_cut):
        # systemd signals the job together with the harness, which may still see it end.
        if self.model.heard(self.name, _CUT_OFF) or self.model.heard(self.name, "finished [status: killed"):
            yield from () if may_cut else ["a background job was cut off"]
        elif not self.model.heard(self.name, "finished [status"):
            yield "the agent has not heard of its job's end"
        elif not self.ask(call("job_output", job_id=re.search(r"\bbash-\w+", self.history())[0])):
            yield "the job's result has not been read"
        elif "result-42" not in self.history():
            yield f"the job's result is lost: {self.history()[-600:]}"


class Terminal(SideWork):
    def start(self):
        live = self.live
        live.api.call(
            "session/create", request={"cwd": str(live.cwd), "sessionId": self.name, "agentPreset": "minimal"}
        )
        command = f"sh -c '{self.for_a_while()}; echo {self.name}-built >> marks' &"
        live.prompt(self.name, self.name, call("bash", command=command))
        live.until(lambda: self.model.finished(self.name))

    def faults(self, may_cut):
        if f"{self.name}-built" in self.live.marks():
            return
        if not may_cut:
            yield "a command in a terminal was cut off"
        elif not (self.ask() and self.model.heard(self.name, "has reset your persistent shells")):
            yield "the agent has not been told that its shell was reset"


class Approval(SideWork):
    CALLS = 5  # each restart uses one up, since the model's script goes on to its next step

    def start(self):
        live, wider = self.live, {"sandbox_permissions": "danger-full-access", "justification": "test"}
        live.api.create(live.cwd, self.name)
        live.api.call(
            "commands/execute", agentId=self.name, line="/permission workspace-write", submittedAttachments=[]
        )
        live.prompt(self.name, self.name, *(bash(f"echo {self.name}-{n} >> marks", **wider) for n in range(self.CALLS)))
        live.until(lambda: any(each.ended for each in self.model.of(self.name)))
        self._approval = live.file(f"{self.name}-approved")

    def faults(self, may_cut):
        ran = [mark for mark in self.live.marks() if mark.startswith(f"{self.name}-")]
        if not self._approval.exists():
            if ran:
                yield "a call has run without its approval"
                return
            self._approval.touch()
        if f"{self.name}-{self.CALLS - 1}" not in ran or len(ran) != len({*ran}):
            yield f"of the approved calls, these have run: {ran}"
        elif f"{self.name}-0" not in ran and not self.model.heard(self.name, "waiting for approval and never ran"):
            yield "a call that waited for approval is lost, and the agent has not been told"


class Attachment(SideWork):
    """A prompt with a file, which waits in the busy session's queue."""

    def start(self):
        api, session = self.live.api, self.work.busy
        upload = {"data": base64.b64encode(self.name.encode()).decode(), "name": f"{self.name}.txt"}
        receipt = api.call("fileUploads/upload", agentId=session, request=upload)["receiptId"]
        content = [{"type": "text", "text": self.model.script(self.name)}, {"type": "file", "receiptId": receipt}]
        prompt = {"sessionId": session, "requestId": str(uuid.uuid4()), "mode": "queue", "content": content}
        api.call("session/prompt", request=prompt)
        self.work.queued.append(self.name)

    def faults(self, may_cut):
        said = "\n".join(self.model.of(self.work.busy)[-1].said)
        found = re.search(rf"/(\.dsh/[^\s\"]+/{self.name}\.txt)", said)
        if not found or (self.work.user / found[1]).read_text() != self.name:
            yield f"the attachment is lost: {said[-600:]}"


class ServerCalls(SideWork):
    CALLS = 8

    def start(self):
        cwd = self.live.cwd
        files = {"began": f"{cwd}/{self.name}", "until": f"{cwd}/{self.work.tag}-go"}
        # Each differs, or the harness would take them for a loop.
        steps = (call("mcp__tickets__find", seconds=1, number=number, **files) for number in range(self.CALLS))
        self.live.session(self.name, *steps)

    def faults(self, may_cut):
        if not self.model.finished(self.name):
            yield "the calls of the MCP server are not finished"
        elif not may_cut and self.history().count("the server has answered") != self.CALLS:
            yield "a call of the MCP server has failed: " + str(re.findall(r"tool_result.{,200}", self.history()))


class EndlessJob(SideWork):
    """What a change is postponed for. Its command holds a secret, and is shown as what the change waits for."""

    def start(self):
        command = f"sh -c 'until test -e {self.name}-end; do sleep 0.2; done' --token={PLANTED}-job"
        self.live.session(self.name, bash(command, run_in_background=True), say())
        self.live.until(lambda: self.model.finished(self.name))

    def end(self):
        self.live.file(f"{self.name}-end").touch()

    def faults(self, may_cut):
        if not (self.model.heard(self.name, "finished [status") or (may_cut and self.model.heard(self.name, _CUT_OFF))):
            yield "the job that a change waited for has not ended well"


SIDE_WORK = (Job, Terminal, Approval, Attachment, ServerCalls)
