// What one loaded agent is doing.

// The harness makes these again by itself.
const isOwnMessage = ({ source }) => source.kind !== "goal" && source.kind !== "runtime-context";

export class Activity {
  turn = null; // until its end is on disk
  claimed = []; // out of the inbox, and perhaps not yet in the log
  stopped = false;
  strikes = 0; // interruptions since a step was last completed
  tools = new Set();
  approvals = new Map();
  questions = 0;
  streams = 0;
  parked = 0;
  lacksRoom = 0;
  startedBy; // the parent's tool call that made this subagent
  inWorkflow = false;
  endHold; // while it waits for its interrupted work

  constructor(ctx, agent) {
    this.ctx = ctx;
    this.agent = agent;
    const { origin, parentSession, cwd } = agent.session.header;
    this.parent = origin === "subagent" ? parentSession : null;
    this.cwd = cwd;
    if (agent.status === "running") this.#catchUp();
  }

  // The companion can arrive in the middle of a turn.
  #catchUp() {
    const events = this.agent.session.snapshotEvents();
    const turn = events.slice(events.findLastIndex(({ type }) => type === "turn/start"));
    for (const event of turn) this.observe(event);
    const step = turn.slice(turn.findLastIndex(({ type }) => type.startsWith("step/")));
    for (const { type, data } of step) if (type === "tool/call") this.tools.add({ name: data.name, callId: data.callId });
  }

  observe({ type, data }) {
    if (type === "turn/start") Object.assign(this, { turn: data.turn, stopped: false });
    else if (type === "turn/end") this.stopped = data.reason.kind === "aborted" && data.reason.reason?.kind === "user";
    else if (type === "approval/asked") this.approvals.set(data.id, data);
    else if (type === "approval/decided") this.approvals.delete(data.id);
    else if (type === "step/end") {
      this.tools.clear();
      this.approvals.clear();
      if (!this.agent.phase?.abort?.signal.aborted) this.strikes = 0;
    }
  }

  get isCompacting() {
    return this.agent.phase?.kind === "maintenance" && !this.endHold;
  }

  get isAboutToWake() {
    return this.agent.phase?.kind === "maintenance" && this.agent.phase.wakeRequested;
  }

  get armedGoal() {
    const goal = this.ctx.get("goals")?.get(this.agent);
    return goal?.phase === "active" && goal.activation === "armed" ? goal.id : null;
  }

  get jobs() {
    const jobs = this.ctx.get("jobs");
    // 0.2 takes the session's id, and 0.1 the agent.
    const listed = jobs ? [...jobs.list(this.agent.id), ...jobs.list(this.agent)] : [];
    // 0.2 lists a foreground command as a job too.
    const inForeground = (label) => [...this.tools].some(({ command }) => command === label);
    const open = listed.filter(({ status, label }) => ["running", "stopping"].includes(status) && !inForeground(label));
    return [...new Map(open.map(({ id, kind, label }) => [id, { kind, label }])).values()];
  }

  /** The tool calls that are really at work, and not waiting for a person. */
  get workingTools() {
    const asking = new Set([...this.approvals.values()].map(({ callId }) => callId));
    return [...this.tools].filter((call) => !call.asksPerson && !asking.has(call.callId));
  }

  /** For the keeper's decisions. Null when there is nothing to say. */
  report(unsaved) {
    const { agent } = this;
    const report = {
      session: agent.id,
      parent: this.parent,
      running: agent.status === "running",
      parked: this.parked > 0,
      streaming: this.streams > 0,
      compacting: this.isCompacting,
      tools: this.workingTools.map(({ name }) => name),
      asking: this.approvals.size + this.questions > 0,
      queued: agent.inbox.nextTurn.filter(isOwnMessage).length,
      stopped: this.stopped,
      goal: this.armedGoal,
      jobs: this.jobs,
      unsaved: unsaved || this.lacksRoom > 0,
    };
    const { running, streaming, compacting, queued, goal, jobs, parent } = report;
    return running || streaming || compacting || queued || goal || jobs.length || parent || report.unsaved ? report : null;
  }

  /** For the journal: all that it takes to carry on. Null when there is nothing to lose. */
  record(parentActivity) {
    const { agent } = this;
    const pending = (target, messages) => messages.filter(isOwnMessage).map((message) => ({ target, message }));
    const queue = [...pending("next-step", agent.inbox.nextStep), ...pending("next-turn", agent.inbox.nextTurn)];
    const active = agent.status === "running" || this.turn !== null || this.isAboutToWake;
    const [goal, jobs] = [this.armedGoal, this.jobs.map(({ label }) => label)];
    const hasPrompts = queue.some(({ target, message }) => target === "next-turn" || message.source.kind === "user");
    if (!(active || hasPrompts || goal || jobs.length || this.parent)) return null;
    return {
      session: agent.id,
      parent: this.parent,
      cwd: this.cwd,
      awaited: this.inWorkflow || Boolean(parentActivity?.tools.has(this.startedBy)),
      active,
      turn: this.turn,
      stopped: this.stopped || agent.phase?.abort?.signal.reason?.kind === "user",
      queue: [...pending("next-turn", this.claimed), ...queue],
      goal,
      jobs,
      approvals: [...this.approvals.values()].map(({ toolName }) => toolName),
      strikes: this.strikes,
    };
  }
}
