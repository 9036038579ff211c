// One loaded agent. A member throws when the harness is not as expected; none of them guesses "idle".
import { jobsOf, reserveJobId, resultOf } from "./jobs.mjs";
import { lastTurnOf, messageIdsOf } from "./log.mjs";
import { service } from "./services.mjs";
import { terminalsOf } from "./terminals.mjs";

const REMINDER = "dshplay-reminder-";
const wrappers = new WeakMap();

/** The standard kind of message: other kinds have kept sessions from loading after an upgrade. */
export const userMessage = ({ id, text }) => ({ id, role: "user", content: [{ type: "text", text }], source: { kind: "user", rpcId: id } });

/** False for the messages that the harness, or the companion, makes again by itself. */
export const isWorthKeeping = ({ id, source }) => !["goal", "runtime-context"].includes(source.kind) && !id.startsWith(REMINDER);

class Agent {
  #ctx;
  #agent;

  constructor(ctx, agent) {
    this.#ctx = ctx;
    this.#agent = agent;
    const { origin, parentSession, cwd } = agent.session.header;
    this.id = agent.id;
    this.parent = origin === "subagent" ? parentSession : null;
    this.cwd = cwd;
  }

  get isRunning() {
    const { status } = this.#agent;
    if (status !== "running" && status !== "idle") throw new Error(`an agent's status is ${status}`);
    return status === "running";
  }

  /** Between turns, but busy: compacting, for one. */
  get isInMaintenance() {
    if (!this.#agent.phase) throw new Error("an agent has no phase");
    return this.#agent.phase.kind === "maintenance";
  }

  get isAboutToWake() {
    const { phase } = this.#agent;
    return phase?.kind === "maintenance" && phase.wakeRequested;
  }

  get isAborted() {
    return Boolean(this.#agent.phase?.abort?.signal.aborted);
  }

  get isBeingStoppedByPerson() {
    return this.#agent.phase?.abort?.signal.reason?.kind === "user";
  }

  get armedGoal() {
    const goal = this.#ctx.get("goals")?.get(this.#agent);
    return goal?.phase === "active" && goal.activation === "armed" ? goal.id : null;
  }

  /** The messages that wait in its inbox, each as `{ target, message }`. */
  get queue() {
    const items = Object.entries(this.#inbox).flatMap(([target, messages]) => messages.map((message) => ({ target, message })));
    return items.filter(({ message }) => isWorthKeeping(message));
  }

  /** Whether the queue holds more than notices, which wait for whatever turn comes next. */
  get hasPrompts() {
    return this.queue.some(({ target, message }) => target === "next-turn" || message.source.kind === "user");
  }

  get #inbox() {
    return { "next-step": this.#agent.inbox.nextStep, "next-turn": this.#agent.inbox.nextTurn };
  }

  lastTurn() {
    return lastTurnOf(this.#agent.session.snapshotEvents());
  }

  loggedIds() {
    return messageIdsOf(this.#agent.session.snapshotEvents());
  }

  jobs() {
    return jobsOf(this.#ctx, this.#agent);
  }

  resultOf(jobId) {
    return resultOf(this.#ctx, jobId);
  }

  reserveJobId(jobId) {
    reserveJobId(this.#ctx, jobId);
  }

  terminals() {
    return terminalsOf(this.#ctx, this.#agent);
  }

  /** Writes its session to disk. */
  async flush() {
    try {
      await this.#ctx.get("sessions")?.flush(this.#agent.session);
    } catch (error) {
      // Closing a session also writes it out.
      if (this.#ctx.get("agents")?.get(this.id) === this.#agent) throw error;
    }
  }

  withdraw(messageId) {
    this.#agent.inbox.remove(messageId);
  }

  /** Each goes in after the one before it, and all before what has been queued since. What is there already stays. */
  enqueue(items) {
    const next = { "next-turn": 0, "next-step": 0 };
    for (const { target, message } of items) {
      const inbox = this.#inbox;
      const holder = Object.keys(inbox).find((name) => inbox[name].some(({ id }) => id === message.id));
      if (holder) next[holder] = inbox[holder].findIndex(({ id }) => id === message.id) + 1;
      else this.#agent.inbox.splice(target, next[target]++, 0, [message]);
    }
  }

  /** Puts a text before the model's next step, without waking the agent. The journal leaves it out. */
  remind(id, text) {
    if (!this.wasReminded(id)) this.enqueue([{ target: "next-step", message: userMessage({ id: REMINDER + id, text }) }]);
  }

  wasReminded(id) {
    return this.loggedIds().has(REMINDER + id);
  }

  /** Sets it going on its queue. Only sending wakes an agent, so the last message is sent again. */
  wake() {
    const agent = this.#agent;
    const [prompt, steering] = [agent.inbox.nextTurn.at(-1), agent.inbox.nextStep.at(-1)];
    if (this.isRunning || this.isAboutToWake || !(prompt ?? steering)) return;
    this.withdraw((prompt ?? steering).id);
    if (prompt) agent.followup(prompt);
    else agent.steer(steering);
  }

  /** Arms its goal, unless that has changed since `revision`. */
  rearm({ id, revision }) {
    const goals = service(this.#ctx, "goals");
    const goal = goals.get(this.#agent);
    if (goal?.id === id && goal.revision === revision && goal.activation !== "armed") goals.resume(this.#agent, { id, revision });
  }

  /** Until `wait(signal)` ends, the agent takes prompts but starts no turn. */
  async suspend(wait) {
    // 0.2 announces an agent from inside a maintenance of its own.
    if (this.isInMaintenance) await this.#agent.whenIdle();
    await this.#agent.runMaintenance(wait);
  }
}

/** Always the same wrapper for the same agent. */
export function wrap(ctx, agent) {
  if (!wrappers.has(ctx)) wrappers.set(ctx, new WeakMap());
  const known = wrappers.get(ctx);
  if (!known.has(agent)) known.set(agent, new Agent(ctx, agent));
  return known.get(agent);
}

export function loadedAgents(ctx) {
  return {
    list: () => service(ctx, "agents").list().map((agent) => wrap(ctx, agent)),
    get(session) {
      const agent = service(ctx, "agents").get(session);
      return agent && wrap(ctx, agent);
    },
  };
}
