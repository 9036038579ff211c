// Tells the keeper the state of the sessions and the adapter's abilities, whenever either changes.
//
// Reading every session at each event would slow the harness by the square of its agents. So an event has only its own
// session read, and all are read once in POLL_MS while anything happens. What the keeper asks for is always read afresh.

const GATHER_MS = 5;
const POLL_MS = 200;

export class Reporter {
  isBooted = false;
  #harness;
  #tracker;
  #room;
  #tell;
  #needsCheck = true;
  #told = {};
  #timer;
  #poll;
  #polled = [];
  #allReadAt = -Infinity;

  constructor(harness, tracker, room, tell) {
    this.#harness = harness;
    this.#tracker = tracker;
    this.#room = room;
    this.#tell = tell;
    room.onChange = () => this.soon();
  }

  booted() {
    this.isBooted = true;
    this.soon();
  }

  /** Has the adapter check itself again, once no row is loading. */
  recheck() {
    this.#needsCheck = true;
    this.soon();
  }

  soon() {
    const report = () => this.now({ onlyTouched: !this.#needsCheck && performance.now() - this.#allReadAt < POLL_MS });
    this.#timer ??= setTimeout(report, GATHER_MS).unref();
  }

  /** For a keeper that has heard nothing yet. */
  fromScratch() {
    this.#told = {};
    this.now();
  }

  state({ onlyTouched } = {}) {
    if (!onlyTouched) this.#allReadAt = performance.now();
    const ready = this.isBooted && !this.#tracker.isReloading;
    if (ready && this.#needsCheck) this.#check();
    const reports = this.#tracker.reports({ onlyTouched });
    const sessions = reports.map((report) => (this.#room.holds(report.session) ? { ...report, paused: true } : report));
    // The end of a job is announced only to its own agent, and that of a command in a terminal to nobody.
    const polled = sessions.filter(({ jobs, unknown }) => jobs.length || unknown).map(({ session }) => session);
    // This report may be the first to see the end, and the journal has to follow before the keeper acts on it.
    this.#touch(this.#polled.filter((session) => !polled.includes(session)));
    this.#polled = polled;
    return { ready, sessions };
  }

  #touch(sessions) {
    for (const session of sessions) this.#tracker.touch(this.#tracker.activities.get(session));
  }

  #check() {
    this.#needsCheck = false;
    const lacks = {};
    for (const { key, missing } of this.#harness.check()) lacks[key] = lacks[key] ? `${lacks[key]} and ${missing}` : `the harness lacks ${missing}`;
    this.#tracker.lacks = lacks;
  }

  now({ onlyTouched } = {}) {
    this.stop();
    const state = this.state({ onlyTouched });
    const { lacks } = this.#tracker;
    // An older keeper logs an error for a call that it does not know, so a sound harness does not make this one.
    if (Object.keys(lacks).length || this.#told.abilities) this.#tellIfNew("abilities", { lacks });
    this.#tellIfNew("state", state);
    const poll = () => {
      this.#touch(this.#polled);
      this.soon();
    };
    if (this.#polled.length || onlyTouched) this.#poll = setTimeout(poll, POLL_MS).unref();
  }

  #tellIfNew(call, args) {
    const text = JSON.stringify(args);
    if (text !== this.#told[call]) this.#tell(call, args);
    this.#told[call] = text;
  }

  stop() {
    clearTimeout(this.#timer);
    clearTimeout(this.#poll);
    this.#timer = undefined;
  }
}
