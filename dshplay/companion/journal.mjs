// Work in progress, on disk. A session's record is in live/ while the work goes on. When the work is cut off, by the
// end of the process or by a reload, the record moves to handoffs/, where the keeper finds it.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { listStored, makeDirectory, moveStored, readStored, removeStored, writeStored } from "./stored.mjs";

export class Journal {
  #entries = new Map();
  #interrupted = []; // the records that were found at the start, or cut since

  constructor(stateDir) {
    this.live = path.join(stateDir, "work", "live");
    this.handoffs = path.join(stateDir, "work", "handoffs");
    for (const dir of [this.live, this.handoffs]) {
      makeDirectory(dir);
      for (const name of listStored(dir)) this.#interrupted.push({ name, session: readStored(path.join(dir, name))?.session });
    }
  }

  hasHandoff(session) {
    const exists = (name) => [this.live, this.handoffs].some((dir) => fs.existsSync(path.join(dir, name)));
    this.#interrupted = this.#interrupted.filter((each) => each.session !== session || exists(each.name));
    return this.#interrupted.some((each) => each.session === session);
  }

  /** Hands over what an earlier process left. */
  adopt() {
    const own = new Set([...this.#entries.values()].map(({ name }) => name));
    for (const name of listStored(this.live)) if (!own.has(name)) this.#handOver(name);
  }

  #handOver(name) {
    moveStored(path.join(this.live, name), path.join(this.handoffs, name));
  }

  get(session) {
    return this.#entries.get(session)?.record;
  }

  set(session, record) {
    if (!this.#entries.has(session)) this.#entries.set(session, { name: `${randomUUID()}.json` });
    const entry = this.#entries.get(session);
    const text = JSON.stringify(record);
    if (text === entry.text) return;
    writeStored(path.join(this.live, entry.name), record);
    Object.assign(entry, { text, record });
  }

  delete(session) {
    const entry = this.#entries.get(session);
    if (entry) removeStored(path.join(this.live, entry.name));
    this.#entries.delete(session);
  }

  /** Hands a session's record over, because its work has been cut off. */
  cut(session) {
    const entry = this.#entries.get(session);
    if (!entry) return;
    this.#entries.delete(session);
    this.#touch(entry);
    this.#handOver(entry.name);
    this.#interrupted.push({ name: entry.name, session });
  }

  /** A record's modification time says when its work was last alive. */
  heartbeat() {
    for (const entry of this.#entries.values()) this.#touch(entry);
  }

  #touch({ name, record }) {
    if (record) fs.utimesSync(path.join(this.live, name), new Date(), new Date());
  }

  /** Removes handoffs whose work is live again. */
  consume(names) {
    for (const name of names) removeStored(path.join(this.handoffs, path.basename(name)));
  }
}
