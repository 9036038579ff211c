"""The agents of a simulated harness. A `Session` is what the harness stores; an `Agent` is one that it has loaded."""

STEP = 0.5  # the seconds that the model takes for an answer


class Session:
    def __init__(self, name, calls=None, has_goal=False):
        self.name, self.has_goal = name, has_goal
        self.calls = dict(calls or {})  # the prompts that need a tool call, and the seconds that it takes
        self.inbox = []
        self.heard = []  # the id and text of each message that reached the model
        self.turns = []
        self.answered = []  # the prompts whose work is done
        self.unanswered = None
        self.began = []  # the tool calls, by their prompts
        self.cut = []  # the calls and streams that were cut off
        self.rounds = 0
        self.jobs = []  # the commands that run in the background
        self.pauses = []  # the seconds from the end of each step to the start of the next
        self.waits_since = None

    def queue(self, *prompts):
        self.inbox += [message(f"{self.name}-{text}", text) for text in prompts]
        return self

    def texts(self):
        return [text for _, text in self.heard]


def message(identity, text):
    return {"id": identity, "content": [{"type": "text", "text": text}], "source": {"kind": "user", "rpcId": identity}}


class Agent:
    """A turn is an answer of the model, then perhaps a tool call and another answer. Only an answer waits at the gate."""

    def __init__(self, session):
        self.session = session
        self.doing = None  # "gate", "stream" or "tool"
        self.due = None
        self.is_armed = self.is_stopped = False
        self.strikes = 0

    def wake(self):
        session = self.session
        if self.doing or not (session.inbox or self.is_armed):
            return
        if session.inbox:
            taken = session.inbox.pop(0)
            session.heard.append((taken["id"], taken["content"][0]["text"]))
            if not taken["id"].startswith("dshplay-"):
                session.unanswered = session.texts()[-1]
        else:
            session.rounds += 1
        session.turns.append({"turn": len(session.turns) + 1, "end": None, "byPerson": False})
        self.doing, self.is_stopped = "gate", False

    def advance(self, now, is_gate_open):
        """Do what is due, and say whether an answer of the model has begun."""
        session = self.session
        if self.due is not None and now >= self.due:
            ended, self.doing, self.due, self.strikes = self.doing, "gate", None, 0
            prompt = session.unanswered
            if ended == "stream" and prompt in session.calls and prompt not in session.began:
                session.began.append(prompt)
                self.doing, self.due = "tool", now + session.calls[prompt]
            elif ended == "stream":
                session.answered += [prompt] if prompt else []
                session.unanswered = None
                self._end_turn("completed")
                self.wake()
        if self.doing == "gate" and session.waits_since is None:
            session.waits_since = now
        if self.doing == "gate" and is_gate_open:
            session.pauses.append(now - session.waits_since)
            session.waits_since = None
            self.doing, self.due = "stream", now + STEP
            return True
        return False

    def _end_turn(self, how, by_person=False):
        self.session.turns[-1].update(end=how, byPerson=by_person)
        self.doing = self.due = None

    def fail(self):
        """As on an error of the model: the goal is disarmed, and the queue waits for whatever wakes the agent next."""
        self._end_turn("error")
        self.is_armed = False

    def stop_by_person(self):
        self._end_turn("aborted", by_person=True)
        self.is_stopped, self.session.unanswered = True, None

    def tear_down(self, is_crash):
        """End with the process. A harness that ends in good order empties its inboxes, and one that crashes cannot."""
        if self.doing in ("stream", "tool"):
            self.session.cut.append(self.doing)
        if self.doing:
            self._end_turn("interrupted" if is_crash else "aborted")
        if not is_crash:
            self.session.inbox.clear()
