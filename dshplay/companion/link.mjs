// The line to the keeper: one JSON object per line, calls in both directions.
import { spawn } from "node:child_process";
import path from "node:path";
import readline from "node:readline";
import { connect } from "./address.mjs";
import { readStored } from "./stored.mjs";

const REVIVE_AFTER_MS = 3000;
const ABANDONED_AFTER_MS = 6000;

export class Link {
  #socket;
  #waiting = new Map();
  #calls = 0;
  #closed = false;
  #lonelySince = performance.now();
  #revivedAt = -Infinity;

  constructor(stateDir, { handlers, onUp, onDown }) {
    Object.assign(this, { stateDir, handlers, onUp, onDown });
    this.#connect();
  }

  /** The keeper has been away for longer than its revival takes. */
  get isAbandoned() {
    return !this.#socket && performance.now() - this.#lonelySince > ABANDONED_AFTER_MS;
  }

  #connect() {
    if (this.#closed) return;
    const { socket, answer } = connect(this.stateDir);
    const up = () => {
      this.#socket = socket;
      this.onUp();
    };
    const hear = (line) => {
      if (this.#socket === socket) this.#receive(socket, line);
      else if (line === answer && !socket.destroyed) up();
      else socket.destroy();
    };
    socket.unref().on("error", () => {});
    readline.createInterface({ input: socket }).on("line", hear).on("error", () => {});
    if (answer === undefined) socket.on("connect", up);
    socket.on("close", () => {
      if (this.#socket === socket) this.#lost();
      const waited = performance.now() - Math.max(this.#lonelySince, this.#revivedAt);
      if (waited > REVIVE_AFTER_MS && !this.#closed) this.#revive();
      setTimeout(() => this.#connect(), waited < 1000 ? 50 : 250).unref();
    });
  }

  #lost() {
    this.#socket = undefined;
    this.#lonelySince = performance.now();
    for (const { reject } of this.#waiting.values()) reject(new Error("dshplay's keeper has gone"));
    this.#waiting.clear();
    this.onDown();
  }

  // Where no service manager watches the keeper, the service's definition says how to start it.
  #revive() {
    this.#revivedAt = performance.now();
    try {
      const { revive } = readStored(path.join(this.stateDir, "service.json")) ?? {};
      if (!revive) return;
      spawn(revive[0], revive.slice(1), { detached: true, windowsHide: true, stdio: "ignore", cwd: "/" }).on("error", () => {}).unref();
    } catch {
      // Nothing here may take the harness down.
    }
  }

  async #receive(socket, line) {
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return; // cut short by the keeper's death
    }
    const { id, call, args, result, error } = message;
    if (call === undefined) {
      const waiter = this.#waiting.get(id);
      this.#waiting.delete(id);
      return error === undefined ? waiter?.resolve(result) : waiter?.reject(Object.assign(new Error(error), { refused: true }));
    }
    let answer;
    try {
      answer = JSON.stringify({ id, result: (await this.handlers[call](args)) ?? null });
    } catch (failure) {
      answer = JSON.stringify({ id, error: String(failure?.message ?? failure) });
    }
    socket.write(`${answer}\n`);
  }

  tell(call, args) {
    this.#socket?.write(`${JSON.stringify({ call, args })}\n`);
  }

  ask(call, args = {}) {
    if (!this.#socket) return Promise.reject(new Error("dshplay's keeper is not running"));
    const id = ++this.#calls;
    this.#socket.write(`${JSON.stringify({ id, call, args })}\n`);
    return new Promise((resolve, reject) => this.#waiting.set(id, { resolve, reject }));
  }

  close() {
    this.#closed = true;
    this.#socket?.destroy();
  }
}
