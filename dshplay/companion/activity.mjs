// What one loaded agent is doing.
import { JobResults } from "./job-results.mjs";
import { TerminalResets } from "./terminal-resets.mjs";

const COMMANDS_CACHED_MS = 1000;

/** The report on a session that must not be taken for drained. Any keeper waits for one that runs and is not parked. */
export function unknownReport(session, why, known = {}) {
  const nothing = { parent: null, streaming: false, compacting: false, tools: [], queued: 0, stopped: false, goal: null, jobs: [], unsaved: false };
  return { session, ...nothing, ...known, running: true, parked: false, asking: false, unknown: why };
}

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
  liftBarrier; // while it waits for its interrupted work
  faults = new Map(); // what could not be read the last time, and why
  #commands = { readAt: -Infinity, found: [] };
  #busyTerminals = new Set(); // those in which a command has outlasted its tool call
  #inTeardown;

  /** `inTeardown()` says whether a row is unloading, and so may be what ends its work. */
  constructor(agent, carryover, inTeardown) {
    this.agent = agent;
    this.#inTeardown = inTeardown;
    this.parent = agent.parent;
    this.jobResults = new JobResults(carryover, agent);
    this.terminalResets = new TerminalResets(carryover, agent);
    if (!agent.isRunning) return;
    // The companion can arrive in the middle of a turn.
    const { events, calls } = agent.lastTurn();
    for (const event of events) this.observe(event);
    for (const call of calls) this.tools.add(call);
  }

  observe(event) {
    if (event.kind === "turnStarted") Object.assign(this, { turn: event.turn, stopped: false });
    else if (event.kind === "turnEnded") this.stopped = event.byPerson;
    else if (event.kind === "approvalAsked") this.approvals.set(event.id, event);
    else if (event.kind === "approvalDecided") this.approvals.delete(event.id);
    else if (event.kind === "stepEnded") {
      this.tools.clear();
      this.approvals.clear();
      this.forgetCommands();
      if (!this.agent.isAborted) this.strikes = 0;
    }
  }

  /** Returns what `read` returns. If that throws, the session is unknown until the same read succeeds. */
  attempt(what, read) {
    try {
      const result = read();
      this.faults.delete(what);
      return result;
    } catch (error) {
      this.faults.set(what, `cannot read ${what}: ${error.message}`);
    }
  }

  /** The tool calls that are really at work, and not waiting for a person. */
  get workingTools() {
    const asking = new Set([...this.approvals.values()].map(({ callId }) => callId));
    return [...this.tools].filter((call) => !call.asksPerson && !asking.has(call.callId));
  }

  /** Running or finished. 0.2 lists a foreground command as a job too. */
  get #backgroundJobs() {
    const inForeground = ({ label }) => [...this.tools].some(({ command }) => command === label);
    return this.attempt("its jobs", () => this.agent.jobs().filter((job) => !inForeground(job))) ?? [];
  }

  /** What runs in its terminals. During a tool call that may be the call's own command, which is waited for anyway. */
  get #terminalCommands() {
    if (this.workingTools.length) return [];
    if (this.#inTeardown() || performance.now() - this.#commands.readAt > COMMANDS_CACHED_MS) {
      const read = () => this.agent.terminals().flatMap((terminal) => this.#commandsIn(terminal));
      const found = this.attempt("what runs in its terminals", read) ?? [];
      this.#commands = { readAt: performance.now(), found };
      for (const { key } of found) this.#busyTerminals.add(key);
    }
    return this.#commands.found;
  }

  /** In a teardown, a command counts as running for as long as its terminal is open. If that stays, it ended by itself. */
  #commandsIn({ key, isPersons, commands }) {
    const known = this.#inTeardown() ? this.#commands.found.filter((each) => each.key === key) : [];
    return known.length ? known : commands().map((label) => ({ kind: "terminal", label, key, isPersons }));
  }

  forgetCommands() {
    this.#commands.readAt = -Infinity;
  }

  /** What runs without a turn: background jobs, and commands in terminals. */
  get jobs() {
    return [...this.#backgroundJobs.filter(({ isFinished }) => !isFinished), ...this.#terminalCommands];
  }

  /** Writes down what the end of the process would erase. `isEnding` adds the output that is still growing. */
  saveCarryover({ isEnding, inTeardown }) {
    const { agent, jobResults, terminalResets } = this;
    this.attempt("its terminals", () => {
      const own = agent.terminals().filter(({ isPersons }) => !isPersons);
      const describe = ({ key, name, tail }) => ({ key, name, tail: isEnding && this.#busyTerminals.has(key) ? tail() : undefined });
      terminalResets.update(own.map(describe), inTeardown);
      if (!inTeardown) terminalResets.remindIfRunning();
    });
    terminalResets.save();
    jobResults.save(this.attempt("its jobs' results", () => jobResults.collect(this.#backgroundJobs, isEnding)) ?? []);
  }

  /** Why its work cannot be paused, or not be brought back, and so has to finish. `lacks` is from the self-check. */
  obstacle(lacks) {
    return lacks.drain ?? lacks.resume ?? (this.parent ? lacks.subagents : undefined);
  }

  /** For the keeper's decisions. Null when there is nothing to say. */
  report(unsaved, lacks) {
    const known = this.attempt("its state", () => this.#state(unsaved));
    const [fault] = this.faults.values();
    if (fault) return unknownReport(this.agent.id, fault, known ?? { parent: this.parent });
    const { running, streaming, compacting, queued, goal, jobs, parent } = known;
    const goesOn = running || streaming || compacting || goal || jobs.length || parent;
    const obstacle = this.obstacle(lacks);
    if (obstacle && (goesOn || (queued && lacks.resume))) return unknownReport(this.agent.id, obstacle, known);
    return goesOn || queued || known.unsaved ? known : null;
  }

  #state(unsaved) {
    const { agent } = this;
    return {
      session: agent.id,
      parent: this.parent,
      running: agent.isRunning,
      parked: this.parked > 0,
      streaming: this.streams > 0,
      compacting: agent.isInMaintenance && !this.liftBarrier,
      tools: this.workingTools.map(({ name }) => name),
      asking: this.approvals.size + this.questions > 0,
      queued: agent.queue.filter(({ target }) => target === "next-turn").length,
      stopped: this.stopped,
      goal: agent.armedGoal,
      jobs: this.jobs.map(({ kind, label }) => ({ kind, label })),
      unsaved: unsaved || this.lacksRoom > 0,
    };
  }

  /** For the journal: all that it takes to carry on. Null when there is nothing to lose. */
  record(parentActivity) {
    const { agent } = this;
    const active = agent.isRunning || this.turn !== null || agent.isAboutToWake;
    const goal = agent.armedGoal;
    const jobs = this.jobs.filter(({ isPersons }) => !isPersons).map(({ label }) => label);
    if (!(active || agent.hasPrompts || goal || jobs.length || this.parent)) return null;
    return {
      session: agent.id,
      parent: this.parent,
      cwd: agent.cwd,
      awaited: this.inWorkflow || Boolean(parentActivity?.tools.has(this.startedBy)),
      active,
      turn: this.turn,
      stopped: this.stopped || agent.isBeingStoppedByPerson,
      queue: [...this.claimed.map((message) => ({ target: "next-turn", message })), ...agent.queue],
      goal,
      jobs,
      approvals: [...this.approvals.values()].map(({ tool }) => tool),
      strikes: this.strikes,
    };
  }
}
