// Follows every loaded agent, and keeps the journal true.
import { AsyncLocalStorage } from "node:async_hooks";
import { Activity, unknownReport } from "./activity.mjs";
import { carryoverOf } from "./carryover.mjs";
import { RETRY_MS, whenThereIsRoom } from "./disk-full.mjs";
import { FailedTurns } from "./failed-turns.mjs";
import { Journal } from "./journal.mjs";

const HEARTBEAT_MS = 15_000;

export class Tracker {
  activities = new Map();
  sealed = false;
  lacks = {}; // what the adapter cannot do, and why
  onLoaded = () => {};
  #harness;
  #stateDir;
  #notify;
  #failedTurns;
  #unsaved = new Set(); // sessions whose record could not be written
  #retry;
  #dirty = new Set();
  #reports = new WeakMap(); // each activity's last one, until it is touched
  #suspect = new Set(); // sessions that have changed while a row was unloading
  #unloading = new Set();
  #loading = new Set();
  #switchedOff = new Set();
  #frozen = false;
  #toolCall = new AsyncLocalStorage();

  /** `notify(kind, details)` hears of all that the keeper may want to know. */
  constructor(harness, stateDir, notify) {
    this.#harness = harness;
    this.#stateDir = stateDir;
    this.#notify = notify;
    this.journal = new Journal(stateDir);
    this.#failedTurns = new FailedTurns(harness, stateDir);
    this.#watchAgents();
    this.#watchCalls();
    this.#watchReloads();
    this.#watchEnd();
    this.#discover();
  }

  get isFrozen() {
    return this.#frozen;
  }

  get isReloading() {
    return this.#frozen || this.#unloading.size + this.#loading.size > 0;
  }

  of(agent) {
    if (this.activities.get(agent.id)?.agent !== agent) {
      const inTeardown = () => this.#inTeardown(agent.id);
      this.activities.set(agent.id, new Activity(agent, carryoverOf(this.#stateDir, agent.id), inTeardown));
      this.touch(this.activities.get(agent.id));
    }
    return this.activities.get(agent.id);
  }

  /** Takes up the agents that were never announced. Returns why it cannot, if so. */
  #discover() {
    try {
      for (const agent of this.#harness.agents.list()) this.of(agent);
    } catch (error) {
      return `cannot list its sessions: ${error.message}`;
    }
  }

  #watchAgents() {
    this.#harness.hooks.watchAgents({
      loaded: (agent) => {
        const activity = this.of(agent);
        activity.startedBy = this.#toolCall.getStore();
        this.touch(activity);
        this.onLoaded(activity);
        if (!activity.parent) setImmediate(() => this.#notify("loaded", { session: agent.id }));
      },
      unloaded: (session) => {
        const activity = this.activities.get(session);
        if (!activity) return;
        this.touch(activity);
        this.activities.delete(session);
        if (this.#frozen) return;
        activity.terminalResets.update([], this.#inTeardown(session));
        this.#guarded(() => activity.terminalResets.save());
      },
      statusChanged: (session) => {
        const activity = this.activities.get(session);
        // At once: the first step of a turn does not wait for the next sync.
        activity?.terminalResets.remindIfRunning();
        this.touch(activity);
      },
      claimed: (agent, message) => this.of(agent).claimed.push(message),
      logged: (session, event) => {
        const activity = this.activities.get(session);
        if (!activity) return;
        activity.observe(event);
        if (event.kind === "turnEnded") this.#endTurn(activity, event);
        if (event.kind === "workflowChildStarted") this.#markWorkflowChild(event.candidates);
        this.touch(activity);
      },
    });
  }

  #markWorkflowChild(candidates) {
    for (const child of candidates.map((each) => this.activities.get(each))) {
      if (!child?.parent) continue;
      child.inWorkflow = true;
      this.touch(child);
    }
  }

  #endTurn(activity, { turn, how, byPerson, error }) {
    const { agent, parent } = activity;
    // Not yet brought up to date, so it has the goal that an error has just disarmed.
    const record = this.journal.get(agent.id);
    const goal = record?.goal ?? null;
    if (how === "error" && !this.#frozen) this.#failedTurns.keep(record ?? { session: agent.id, parent }, turn, activity.claimed);
    this.#failedTurns.turnEnded(agent.id);
    const ended = new Set(activity.claimed);
    if (this.#frozen || (this.#unloading.size && how === "aborted" && !byPerson)) this.#cut(agent.id);
    else this.#notify("turnEnded", { session: agent.id, parent, turn, kind: how, error, goal });
    // Until the end is on disk, a crash would lose the turn's last words.
    const forget = () => {
      activity.claimed = activity.claimed.filter((message) => !ended.has(message));
      if (activity.turn === turn) activity.turn = null;
      this.touch(activity);
    };
    queueMicrotask(() => this.flush(activity).then(forget));
  }

  /** Writes a session to disk. If that fails, the session is unknown until a later write succeeds. */
  async flush(activity) {
    try {
      await activity.agent.flush();
      activity.faults.delete("flush");
      if (this.#frozen) return;
      this.#guarded(() => activity.jobResults.forgetRead());
      activity.terminalResets.forgetTold();
    } catch (error) {
      activity.faults.set("flush", `cannot write its session: ${error.message}`);
    }
    this.touch(activity);
  }

  #watchCalls() {
    const { hooks } = this.#harness;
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
    hooks.aroundToolCall((agent, call) => {
      const activity = this.of(agent);
      const end = () => {
        activity.tools.delete(call);
        activity.forgetCommands();
      };
      return (next) => during(activity, () => activity.tools.add(call), end, () => this.#toolCall.run(call, next));
    });
    hooks.aroundQuestion((agent) => {
      const [activity, call] = [this.of(agent), this.#toolCall.getStore() ?? {}];
      const count = (by) => () => {
        activity.questions += by;
        call.asksPerson = by > 0;
      };
      return (next) => during(activity, count(1), count(-1), next);
    });
    hooks.answerForKeptJobs((agent) => this.of(agent).jobResults);
    hooks.aroundFlush((session, write) => {
      const onWaiting = (by) => {
        const activity = this.activities.get(session);
        if (activity) activity.lacksRoom += by;
        this.touch(activity);
      };
      return whenThereIsRoom(write, onWaiting, () => this.#frozen);
    });
  }

  // A teardown empties inboxes and disarms goals exactly as a person would. Only the circumstances differ.
  #watchReloads() {
    this.#harness.lifecycle.onRowChange(({ row, instance, state, isSwitchedOff }) => {
      this.touchAll();
      // Switched off and on again, as opposed to waiting for another row's reload.
      if (isSwitchedOff) this.#switchedOff.add(row);
      else if (state === "active" && this.#switchedOff.delete(row)) this.#notify("reactivated", { row });
      this.#unloading[state === "unloading" ? "add" : "delete"](instance);
      this.#loading[state === "loading" ? "add" : "delete"](instance);
      this.#notify("rowsChanged");
    });
  }

  #inTeardown(session) {
    return this.#suspect.has(session) || this.#unloading.size > 0;
  }

  // What follows a signal must not be recorded as finished work.
  #watchEnd() {
    const { lifecycle } = this.#harness;
    const heartbeat = () => this.#guarded(() => this.journal.heartbeat());
    lifecycle.onEnding(() => {
      this.touchAll();
      this.sync({ isEnding: true });
      heartbeat();
      this.#frozen = true;
    });
    const timer = setInterval(() => {
      heartbeat();
      this.#notify("changed"); // no event tells of a command that a person types into a terminal
    }, HEARTBEAT_MS).unref();
    lifecycle.onDispose(() => {
      this.#frozen = true;
      clearInterval(timer);
    });
  }

  /** Has the session's record brought up to date, once the harness has finished what it is doing now. */
  touch(activity) {
    this.#reports.delete(activity);
    if (!activity || this.#frozen) return;
    if (this.#unloading.size) this.#suspect.add(activity.agent.id);
    if (!this.#dirty.size) queueMicrotask(() => this.sync());
    this.#dirty.add(activity.agent.id);
  }

  touchAll() {
    for (const activity of this.activities.values()) this.touch(activity);
  }

  /** Brings the journal up to date for a drain. Once sealed, nothing may rest on an earlier look. */
  async refresh() {
    this.#discover();
    const all = [...this.activities.values()];
    if (this.sealed) for (const activity of all) activity.forgetCommands();
    await Promise.all(all.filter(({ faults }) => this.sealed || faults.has("flush")).map((activity) => this.flush(activity)));
    this.sync();
  }

  sync({ isEnding = this.sealed } = {}) {
    if (this.#frozen) return;
    const sessions = new Set([...this.#dirty, ...this.#unsaved]);
    const failed = [...sessions].filter((session) => !this.#guarded(() => this.#write(session, isEnding)));
    this.#unsaved = new Set(failed);
    clearTimeout(this.#retry);
    if (failed.length) this.#retry = setTimeout(() => this.sync(), RETRY_MS).unref();
    this.#dirty.clear();
    this.#suspect.clear();
    this.#notify("changed");
  }

  #write(session, isEnding) {
    const activity = this.activities.get(session);
    const inTeardown = this.#inTeardown(session);
    const record = activity ? activity.attempt("its work", () => activity.record(this.activities.get(activity.parent))) : null;
    const before = this.journal.get(session);
    if (before && inTeardown && hasLost(before, record)) this.#cut(session);
    // Work that cannot be read has not ended, so its last record stays.
    if (record) this.journal.set(session, { ...record, drained: this.sealed });
    else if (record === null) this.journal.delete(session);
    activity?.saveCarryover({ isEnding, inTeardown });
  }

  #cut(session) {
    if (this.#frozen) return;
    this.#guarded(() => this.journal.cut(session));
    this.#notify("cut", { session });
  }

  // A full disk must not take the harness down with it.
  #guarded(step) {
    try {
      step();
      return true;
    } catch (error) {
      if (!this.#unsaved.size) this.#notify("trouble", { message: `cannot write the journal: ${error.message}` });
      return false;
    }
  }

  /** With `onlyTouched`, the other sessions are not read again. */
  reports({ onlyTouched = false } = {}) {
    const blind = this.#discover();
    const reportOn = (activity) => {
      const isKnown = onlyTouched && this.#reports.has(activity);
      if (!isKnown) this.#reports.set(activity, activity.report(this.#unsaved.has(activity.agent.id), this.lacks));
      return this.#reports.get(activity) ?? [];
    };
    const reports = [...this.activities.values()].flatMap(reportOn);
    return blind ? [unknownReport("the harness", blind), ...reports] : reports;
  }
}

function hasLost(before, after) {
  const kept = new Set(after?.queue.map(({ message }) => message.id));
  return !after || (before.goal && !after.goal) || before.queue.some(({ message }) => !kept.has(message.id));
}
