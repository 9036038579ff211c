// Parks agents at their next model call. By then the prompt is in the log and no request has gone out; any earlier,
// and a restart would lose the prompt.

export const SEAL_OUTLIVES_KEEPER_MS = 5000;

export class Gate {
  #isShut = false;
  #tracker;
  #room;
  #only = []; // the sessions that are parked although the gate is open
  #opening;

  constructor({ hooks, lifecycle }, tracker, room) {
    this.#tracker = tracker;
    this.#room = room;
    hooks.aroundModelCall((call) => (next) => this.#stream(call, next));
    // Once sealed, not even an approval that a person gives in the last instant starts anything.
    hooks.aroundApproval((signal) => async (next) => {
      const outcome = await next();
      if (tracker.sealed) await room.until(() => !tracker.sealed, { signal });
      return outcome;
    });
    lifecycle.onDispose(() => this.set("open"));
  }

  /** `open`, for all but `parking`; `shut`, which lets running work finish; or `sealed`, which lets nothing start. */
  set(position, parking = []) {
    clearTimeout(this.#opening);
    this.#isShut = position !== "open";
    this.#only = parking;
    this.#tracker.sealed = position === "sealed";
    this.#tracker.touchAll();
    this.#room.reconsider();
  }

  /** Nobody is left to open the gate. If it is sealed, a stop is on its way, and is given a moment to arrive. */
  abandon() {
    if (this.#tracker.sealed) this.#opening = setTimeout(() => this.set("open"), SEAL_OUTLIVES_KEEPER_MS).unref();
    else this.set("open");
  }

  // An ancestor inside a tool call or a job may be waiting for this agent, and cannot reach the gate before it ends.
  #isAwaited(activity) {
    const parent = this.#tracker.activities.get(activity.parent);
    if (!parent) return false;
    return parent.workingTools.length > 0 || parent.jobs.some(({ mayAwaitAgents }) => mayAwaitAgents) || this.#isAwaited(parent);
  }

  #mayPass(activity, { session, hasPurpose }) {
    const { sealed, lacks } = this.#tracker;
    if (!this.#isShut && !this.#only.includes(session)) return true;
    if (sealed) return false;
    // A title or a compaction has a purpose, and a tool may itself call the model.
    if (!activity || hasPurpose || activity.workingTools.length) return true;
    // The drain waits for such a session to finish, so parking it would never end.
    return Boolean(activity.obstacle(lacks)) || this.#isAwaited(activity);
  }

  async *#stream(call, next) {
    const tracker = this.#tracker;
    const activity = tracker.activities.get(call.session);
    const count = (what, by) => {
      if (activity) activity[what] += by;
      tracker.touch(activity);
    };
    const mayPass = () => this.#mayPass(activity, call);
    if (!mayPass()) {
      if (activity) await tracker.flush(activity);
      count("parked", 1);
      await this.#room.until(mayPass, call);
      count("parked", -1);
      call.signal?.throwIfAborted();
    }
    count("streams", 1);
    try {
      yield* next();
    } finally {
      count("streams", -1);
    }
  }
}
