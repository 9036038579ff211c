// Follows every loaded agent, and keeps the journal true.
import { AsyncLocalStorage } from "node:async_hooks";
import { Activity } from "./activity.mjs";
import { RETRY_MS, waitForRoom } from "./room.mjs";

const LOADING = 1;
const ACTIVE = 2;
const UNLOADING = 5;
const HEARTBEAT_MS = 15_000;

export class Work {
  activities = new Map();
  sealed = false;
  unsaved = new Set(); // sessions whose record could not be written
  #retry;
  #dirty = new Set();
  #suspect = new Set();
  #unloading = new Set();
  #loading = new Set();
  #switchedOff = new Set();
  #frozen = false;
  #toolCall = new AsyncLocalStorage();

  /** `notify(kind, details)` hears of all that the keeper may want to know. */
  constructor(ctx, journal, notify) {
    Object.assign(this, { ctx, journal, notify });
    this.#watchAgents();
    this.#watchCalls();
    this.#watchTeardown();
    const onWaiting = (session, by) => {
      const activity = this.activities.get(session);
      if (activity) activity.lacksRoom += by;
      this.touch(activity);
    };
    waitForRoom(ctx, onWaiting, () => this.#frozen);
    for (const agent of ctx.get("agents")?.list() ?? []) this.touch(this.of(agent));
  }

  get isReloading() {
    return this.#frozen || this.#unloading.size + this.#loading.size > 0;
  }

  of(agent) {
    if (this.activities.get(agent.id)?.agent !== agent) this.activities.set(agent.id, new Activity(this.ctx, agent));
    return this.activities.get(agent.id);
  }

  #watchAgents() {
    const { ctx } = this;
    const touch = (id) => this.touch(this.activities.get(id));
    ctx.on("agent/created", ({ agent }) => {
      const activity = this.of(agent);
      activity.startedBy = this.#toolCall.getStore();
      this.touch(activity);
      if (!activity.parent) setImmediate(() => this.notify("loaded", { session: agent.id }));
    });
    ctx.on("agent/disposed", ({ agent }) => {
      touch(agent.id);
      this.activities.delete(agent.id);
    });
    ctx.on("agent/status", ({ agent }) => touch(agent.id));
    ctx.on("agent/inbox/claimed", ({ agent, message }) => void this.of(agent).claimed.push(message));
    ctx.on("goal/activation-changed", ({ sessionId }) => touch(sessionId));
    ctx.on("session/event", (session, event) => {
      const activity = this.activities.get(session.id);
      if (!activity) return;
      activity.observe(event);
      if (event.type === "turn/end") this.#endTurn(activity, event.data);
      if (event.type === "tool-workflow/agent-start") this.#markWorkflowChild(event.data);
      this.touch(activity);
    });
  }

  #markWorkflowChild(data) {
    for (const child of Object.values(data).map((value) => this.activities.get(value))) {
      if (!child?.parent) continue;
      child.inWorkflow = true;
      this.touch(child);
    }
  }

  #endTurn(activity, { turn, reason }) {
    const { agent, parent } = activity;
    const goal = this.journal.get(agent.id)?.goal ?? null;
    const ended = new Set(activity.claimed);
    if (this.#frozen || (this.#unloading.size && reason.kind === "aborted" && !activity.stopped)) this.#cut(agent.id);
    else this.notify("turnEnded", { session: agent.id, parent, turn, kind: reason.kind, error: reason.error?.message, goal });
    // Until the end is on disk, a crash would lose the turn's last words.
    const forget = () => {
      activity.claimed = activity.claimed.filter((message) => !ended.has(message));
      if (activity.turn === turn) activity.turn = null;
      this.touch(activity);
    };
    queueMicrotask(() => this.flush(agent).then(forget));
  }

  async flush(agent) {
    try {
      await this.ctx.get("sessions")?.flush(agent.session);
    } catch {
      // The session has been closed, which also writes it out.
    }
  }

  #watchCalls() {
    const during = async (activity, begin, end, next) => {
      begin();
      this.touch(activity);
      try {
        return await next();
      } finally {
        end();
        this.touch(activity);
      }
    };
    this.ctx.on("tools/execute", (exec, next) => {
      if (!exec.agent || exec.parent) return next();
      const [activity, call] = [this.of(exec.agent), { name: exec.name, callId: exec.callId, command: exec.arguments?.command }];
      return during(activity, () => activity.tools.add(call), () => activity.tools.delete(call), () => this.#toolCall.run(call, next));
    });
    const asking = (request, next) => {
      if (!request.agent) return next();
      const [activity, call] = [this.of(request.agent), this.#toolCall.getStore() ?? {}];
      const count = (by) => () => {
        activity.questions += by;
        call.asksPerson = by > 0;
      };
      return during(activity, count(1), count(-1), next);
    };
    this.ctx.on("user-questions/request", asking, { prepend: true });
  }

  // A teardown empties inboxes and disarms goals exactly as a person would. Only the circumstances differ.
  #watchTeardown() {
    const { ctx } = this;
    const tree = ctx.fiber.entry?.parent.tree;
    const onStatus = (fiber) => {
      const isRow = fiber.entry?.parent.tree === tree && fiber.parent?.fiber.entry !== fiber.entry;
      if (!isRow) return;
      for (const activity of this.activities.values()) this.touch(activity);
      // Switched off and on again, as opposed to waiting for another row's reload.
      const { id } = fiber.entry.options;
      if (fiber.uid === null) this.#switchedOff.add(id);
      else if (fiber.state === ACTIVE && this.#switchedOff.delete(id)) this.notify("reactivated", { row: id });
      this.#unloading[fiber.state === UNLOADING ? "add" : "delete"](fiber);
      this.#loading[fiber.state === LOADING ? "add" : "delete"](fiber);
      this.notify("changed");
    };
    ctx.on("internal/status", onStatus, { global: true });
    const freeze = () => {
      this.sync();
      this.#guarded(() => this.journal.heartbeat());
      this.#frozen = true;
    };
    const events = ["SIGTERM", "SIGINT", "uncaughtExceptionMonitor"];
    ctx.effect(() => {
      for (const event of events) process.prependListener(event, freeze);
      const timer = setInterval(() => this.#guarded(() => this.journal.heartbeat()), HEARTBEAT_MS).unref();
      return () => {
        this.#frozen = true;
        clearInterval(timer);
        for (const event of events) process.off(event, freeze);
      };
    });
  }

  touch(activity) {
    if (!activity || this.#frozen) return;
    if (this.#unloading.size) this.#suspect.add(activity.agent.id);
    if (!this.#dirty.size) queueMicrotask(() => this.sync());
    this.#dirty.add(activity.agent.id);
  }

  sync() {
    if (this.#frozen) return;
    const failed = [...new Set([...this.#dirty, ...this.unsaved])].filter((session) => !this.#guarded(() => this.#write(session)));
    this.unsaved = new Set(failed);
    clearTimeout(this.#retry);
    if (failed.length) this.#retry = setTimeout(() => this.sync(), RETRY_MS).unref();
    this.#dirty.clear();
    this.#suspect.clear();
    this.notify("changed");
  }

  #write(session) {
    const activity = this.activities.get(session);
    let record;
    try {
      record = activity?.record(this.activities.get(activity.parent)) ?? null;
    } catch {
      record = null; // its services are going away
    }
    const before = this.journal.get(session);
    if (before && (this.#suspect.has(session) || this.#unloading.size) && hasLost(before, record)) this.#cut(session);
    this.journal.set(session, record && { ...record, drained: this.sealed });
  }

  #cut(session) {
    if (this.#frozen) return;
    this.#guarded(() => this.journal.cut(session));
    this.notify("cut", { session });
  }

  // A full disk must not take the harness down with it.
  #guarded(step) {
    try {
      step();
      return true;
    } catch (error) {
      if (!this.unsaved.size) this.notify("trouble", { message: `cannot write the journal: ${error.message}` });
      return false;
    }
  }

  reports() {
    return [...this.activities.values()].flatMap((activity) => {
      try {
        return activity.report(this.unsaved.has(activity.agent.id)) ?? [];
      } catch {
        return [];
      }
    });
  }
}

function hasLost(before, after) {
  const kept = new Set(after?.queue.map(({ message }) => message.id));
  return !after || (before.goal && !after.goal) || before.queue.some(({ message }) => !kept.has(message.id));
}
