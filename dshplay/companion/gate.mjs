// Holds agents at their next model call. By then the prompt is in the log and no request has gone out; any earlier,
// and a restart would lose the prompt.

const SEAL_OUTLIVES_KEEPER_MS = 5000;
const SHELL_JOBS = ["bash", "pwsh"];

export class Gate {
  shut = false;
  #waiters = new Set();
  #opening;

  constructor(ctx, work) {
    this.work = work;
    ctx.on("llm/stream", (options, next) => this.#stream(options, next));
    // Once sealed, not even an approval that a person gives in the last instant starts anything.
    const answer = async (request, next) => {
      const outcome = await next();
      await this.#until(() => !work.sealed, request.signal);
      return outcome;
    };
    ctx.on("approval/request", answer, { prepend: true });
    ctx.effect(() => () => this.set("open"));
  }

  /** `open`; `shut`, which lets running work finish; or `sealed`, which lets nothing start. */
  set(position) {
    clearTimeout(this.#opening);
    this.shut = position !== "open";
    this.work.sealed = position === "sealed";
    for (const activity of this.work.activities.values()) this.work.touch(activity);
    this.reconsider();
  }

  /** Nobody is left to open the gate. If it is sealed, a stop is on its way, and is given a moment to arrive. */
  abandon() {
    if (this.work.sealed) this.#opening = setTimeout(() => this.set("open"), SEAL_OUTLIVES_KEEPER_MS).unref();
    else this.set("open");
  }

  reconsider() {
    for (const waiter of this.#waiters) waiter();
  }

  #until(condition, signal) {
    return new Promise((resolve) => {
      const check = () => {
        if (!condition() && !signal?.aborted) return;
        this.#waiters.delete(check);
        signal?.removeEventListener("abort", check);
        resolve();
      };
      this.#waiters.add(check);
      signal?.addEventListener("abort", check);
      check();
    });
  }

  // An ancestor inside a tool call or a job may be waiting for this agent, and cannot reach the gate before it ends.
  #isAwaited(activity) {
    const parent = this.work.activities.get(activity?.parent);
    if (!parent) return false;
    const waits = parent.workingTools.length || parent.jobs.some(({ kind }) => !SHELL_JOBS.includes(kind));
    return Boolean(waits) || this.#isAwaited(parent);
  }

  async *#stream(options, next) {
    const { work } = this;
    const activity = work.activities.get(options.sessionId);
    const count = (what, by) => {
      if (activity) activity[what] += by;
      work.touch(activity);
    };
    // A title or a compaction has a purpose, and a tool may itself call the model.
    const isPartOfRunningWork = () => options.purpose || activity?.workingTools.length || this.#isAwaited(activity);
    const mayPass = () => !this.shut || (!work.sealed && (!activity || isPartOfRunningWork()));
    if (!mayPass()) {
      if (activity) await work.flush(activity.agent);
      count("parked", 1);
      await this.#until(mayPass, options.signal);
      count("parked", -1);
      options.signal?.throwIfAborted();
    }
    count("streams", 1);
    try {
      yield* next();
    } finally {
      count("streams", -1);
    }
  }
}
