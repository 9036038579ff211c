// Holds only the work that a reload of some plugins would touch: calls of their tools, and perhaps new steps.
// Both wait at a point where the harness has not yet looked the plugin up, so they go on with the new one.
import { SEAL_OUTLIVES_KEEPER_MS } from "./gate.mjs";

export class PartialHold {
  #scope = null;
  #room;
  #calls = new Set(); // tool calls at work, also those that another call has made
  #heldSteps = new Set();
  #ending;

  constructor({ hooks, lifecycle }, room) {
    this.#room = room;
    hooks.aroundEveryToolCall((call) => (next) => this.#toolCall(call, next));
    hooks.aroundModelRequest((request) => (next) => this.#step(request, next));
    lifecycle.onDispose(() => this.set(null));
  }

  /** `scope` has the names of `tools`, and whether `steps` are held too. Null holds nothing. */
  set(scope) {
    clearTimeout(this.#ending);
    this.#scope = scope;
    this.#room.reconsider();
  }

  /** Nobody is left to end the hold. The reload may be under way, and is given a moment to finish. */
  abandon() {
    clearTimeout(this.#ending);
    this.#ending = setTimeout(() => this.set(null), SEAL_OUTLIVES_KEEPER_MS).unref();
  }

  state() {
    return { calls: [...this.#calls].map(({ session, name }) => ({ session, name })), held: [...this.#heldSteps].map(({ session }) => session) };
  }

  async #toolCall(call, next) {
    const mayPass = () => !this.#scope?.tools.includes(call.name);
    if (!mayPass()) await this.#room.until(mayPass, call);
    this.#calls.add(call);
    try {
      return await next();
    } finally {
      this.#calls.delete(call);
    }
  }

  async #step(request, next) {
    const mayPass = () => !this.#scope?.steps;
    if (!mayPass()) {
      this.#heldSteps.add(request);
      await this.#room.until(mayPass, request);
      this.#heldSteps.delete(request);
    }
    return next();
  }
}
