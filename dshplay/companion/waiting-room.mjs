// Where agents wait while a change holds them, and how long each has waited.

export class WaitingRoom {
  onChange = () => {}; // someone has come or gone
  #waiters = new Set();
  #waited = new Map(); // each session's milliseconds, without the waits that go on

  /** Resolves once `mayPass()` holds, or the signal aborts. */
  until(mayPass, { session, signal }) {
    return new Promise((resolve) => {
      const waiter = { session, since: performance.now() };
      waiter.check = () => {
        if (!mayPass() && !signal?.aborted) return;
        this.#waiters.delete(waiter);
        this.#waited.set(session, (this.#waited.get(session) ?? 0) + performance.now() - waiter.since);
        signal?.removeEventListener("abort", waiter.check);
        this.onChange();
        resolve();
      };
      this.#waiters.add(waiter);
      this.onChange();
      signal?.addEventListener("abort", waiter.check);
      waiter.check();
    });
  }

  holds(session) {
    return [...this.#waiters].some((waiter) => waiter.session === session);
  }

  reconsider() {
    for (const { check } of this.#waiters) check();
  }

  /** The longest that one session has waited since this was last asked, in seconds. */
  takeLongestPause() {
    const now = performance.now();
    const waited = this.#waited;
    this.#waited = new Map();
    for (const waiter of this.#waiters) {
      waited.set(waiter.session, (waited.get(waiter.session) ?? 0) + now - waiter.since);
      waiter.since = now;
    }
    return Math.max(0, ...waited.values()) / 1000;
  }
}
