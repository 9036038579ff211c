// A stand-in for the harness, with just what the adapter uses, and the companion's parts on top of it.
// It is for the companion's own decisions. How the real harness behaves is for the Python tests beside it.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { setImmediate as nextTick } from "node:timers/promises";
import { Gate } from "../../dshplay/companion/gate.mjs";
import { PartialHold } from "../../dshplay/companion/partial-hold.mjs";
import { WaitingRoom } from "../../dshplay/companion/waiting-room.mjs";
import { attach } from "../../dshplay/companion/harness/index.mjs";
import { Reporter } from "../../dshplay/companion/reporter.mjs";
import { listStored, readStored } from "../../dshplay/companion/stored.mjs";
import { Tracker } from "../../dshplay/companion/tracker.mjs";

export const settle = () => nextTick();
export const prompt = (id) => ({ id, source: { kind: "user" } });

export function temporaryDirectory(t) {
  const directory = fs.mkdtempSync(path.join(os.tmpdir(), "companion-"));
  t.after(() => fs.rmSync(directory, { recursive: true, force: true }));
  return directory;
}

class Context {
  listeners = {};
  disposers = [];
  tree = {};
  fiber = { entry: { parent: { tree: this.tree } } };
  reflect = { store: {} };
  services = {};

  get = (name) => this.services[name];
  effect = (start) => void this.disposers.push(start());
  inject = (names, start) => names.every(this.get) && start({ ...this, ...this.services });
  emit = (event, ...args) => this.listeners[event]?.forEach((listener) => listener(...args));

  on(event, listener, { prepend } = {}) {
    (this.listeners[event] ??= [])[prepend ? "unshift" : "push"](listener);
    return () => (this.listeners[event] = this.listeners[event].filter((each) => each !== listener));
  }

  waterfall(event, subject, last) {
    const chain = [...(this.listeners[event] ?? [])];
    const next = () => (chain.length ? chain.shift()(subject, next) : last());
    return next();
  }
}

// The self-check looks for these names in the code of an agent's parts.
class AgentPart {
  static announces = ["agent/status", "agent/inbox/claimed", "session/event"];
}

export class FakeHarness {
  ctx = new Context();
  agents = new Map();
  jobs = new Map();
  terminals = [];
  told = [];

  constructor(t, stateDir = temporaryDirectory(t)) {
    const { ctx, agents, jobs } = this;
    this.stateDir = stateDir;
    class Sessions {
      async flush() {}
    }
    class Agents {
      static announces = ["agent/created", "agent/disposed"];
      list = () => [...agents.values()];
      get = (id) => agents.get(id);
    }
    class Tools {
      static announces = ["tools/execute"];
      register() {}
    }
    ctx.services = {
      profileContext: { name: "web" },
      agents: new Agents(),
      sessions: new Sessions(),
      tools: new Tools(),
      llm: { stream: (options) => ctx.waterfall("llm/stream", options, async function* () {}) },
      goals: { get: (agent) => agent.goal, resume() {} },
      jobs: { store: jobs, list: (caller) => [...jobs.values()].filter(({ owner }) => owner === caller) },
    };
    const terminals = { list: (agent) => this.terminals.filter(({ owner }) => owner === agent.id), sessions: new Map() };
    ctx.reflect.store[Symbol("terminals")] = { name: "terminals", value: terminals };
    t.after(() => this.end());
  }

  start() {
    attach(this.ctx, { stateDir: this.stateDir, profile: "web" }, (adapter) => {
      this.adapter = adapter;
      this.room = new WaitingRoom();
      this.tracker = new Tracker(adapter, this.stateDir, (kind, details) => {
        if (kind === "changed") this.room.reconsider();
        else this.told.push({ kind, ...details });
      });
      this.gate = new Gate(adapter, this.tracker, this.room);
      this.partialHold = new PartialHold(adapter, this.room);
      this.reporter = new Reporter(adapter, this.tracker, this.room, (kind, details) => this.told.push({ kind, ...details }));
      adapter.hooks.onFault(() => this.reporter.recheck());
      this.tracker.journal.adopt();
      this.reporter.booted();
    });
    return this;
  }

  end() {
    for (const dispose of this.ctx.disposers.splice(0)) dispose?.();
    this.reporter?.stop();
  }

  load(id, { parent, announced = true, ...state } = {}) {
    const lists = { "next-turn": [], "next-step": [] };
    const events = [];
    const agent = {
      id,
      events,
      status: "idle",
      phase: { kind: "idle" },
      session: { id, header: parent ? { origin: "subagent", parentSession: parent } : {}, snapshotEvents: () => events },
      inbox: {
        nextTurn: lists["next-turn"],
        nextStep: lists["next-step"],
        splice: (target, at, count, messages) => lists[target].splice(at, count, ...messages),
        remove(id) {
          for (const list of Object.values(lists)) list.splice(0, Infinity, ...list.filter((each) => each.id !== id));
        },
      },
      followup: (message) => lists["next-turn"].push(message),
      async runMaintenance(job) {
        agent.phase = { kind: "maintenance" };
        await job(new AbortController().signal);
        agent.phase = { kind: "idle" };
      },
      ...state,
    };
    for (const part of [agent, agent.inbox, agent.session]) Object.setPrototypeOf(part, AgentPart.prototype);
    this.agents.set(id, agent);
    if (announced) this.ctx.emit("agent/created", { agent });
    return agent;
  }

  log(agent, type, data = {}) {
    agent.events.push({ type, data });
    this.ctx.emit("session/event", agent.session, { type, data });
  }

  setStatus(agent, status) {
    agent.status = status;
    this.ctx.emit("agent/status", { agent });
  }

  /** Its `isSent` turns true when the request would go out. */
  callModel(agent, options) {
    const call = { isSent: false };
    const send = async function* () {
      call.isSent = true;
    };
    this.ctx.waterfall("llm/stream", { sessionId: agent.id, ...options }, send).next();
    return call;
  }

  callTool(agent, name, args = {}, body = () => new Promise(() => {})) {
    return this.ctx.waterfall("tools/execute", { agent, name, callId: name, arguments: args }, body);
  }

  /** `work` runs while a row is unloading. */
  async reloadRow(work) {
    const fiber = { entry: { parent: { tree: this.ctx.tree }, options: { id: "row" } }, state: 5 };
    this.ctx.emit("internal/status", fiber);
    await work();
    await settle();
    this.ctx.emit("internal/status", Object.assign(fiber, { state: 2 }));
    await settle();
  }

  reportOn(session) {
    return this.reporter.state().sessions.find((each) => each.session === session);
  }

  /** The ids of the queued messages in each record of `live` or `handoffs`. */
  queuesIn(folder) {
    const directory = path.join(this.stateDir, "work", folder);
    return listStored(directory).map((name) => readStored(path.join(directory, name)).queue.map(({ message }) => message.id));
  }
}
