// Work in progress, on disk. A session's record is in live/ while the work goes on. When the work is cut off, by the
// end of the process or by a reload, the record moves to handoffs/, where the keeper finds it.
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { SPARE, readStored } from "./stored.mjs";

const FORMAT = 1;

// Windows refuses to replace or remove a file while the keeper or a scanner has it open.
function patiently(operation, ...args) {
  for (let left = process.platform === "win32" ? 50 : 0; ; left--) {
    try {
      return operation(...args);
    } catch (error) {
      if (!left || !["EPERM", "EBUSY", "EACCES"].includes(error.code)) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
}

function remove(file) {
  for (const each of [file, file + SPARE]) patiently(fs.rmSync, each, { force: true });
}

export class Journal {
  #entries = new Map();
  #interrupted = []; // the records that were found at the start, or cut since

  constructor(stateDir) {
    this.live = path.join(stateDir, "work", "live");
    this.handoffs = path.join(stateDir, "work", "handoffs");
    this.#makeDirectories();
    for (const dir of [this.live, this.handoffs]) {
      const names = fs.readdirSync(dir).filter((name) => name.endsWith(".json"));
      for (const name of names) this.#interrupted.push({ name, session: readStored(path.join(dir, name))?.session });
    }
  }

  #makeDirectories() {
    for (const dir of [this.live, this.handoffs]) fs.mkdirSync(dir, { recursive: true, mode: 0o700 });
  }

  hasHandoff(session) {
    const exists = (name) => [this.live, this.handoffs].some((dir) => fs.existsSync(path.join(dir, name)));
    this.#interrupted = this.#interrupted.filter((each) => each.session !== session || exists(each.name));
    return this.#interrupted.some((each) => each.session === session);
  }

  /** Hand over what an earlier process left. */
  adopt() {
    const own = new Set([...this.#entries.values()].map(({ name }) => name));
    for (const name of fs.readdirSync(this.live)) if (name.endsWith(".json") && !own.has(name)) this.#handOver(name);
  }

  #handOver(name) {
    for (const file of [name + SPARE, name]) {
      if (fs.existsSync(path.join(this.live, file))) patiently(fs.renameSync, path.join(this.live, file), path.join(this.handoffs, file));
    }
  }

  get(session) {
    return this.#entries.get(session)?.record;
  }

  set(session, record) {
    const entry = this.#entries.get(session);
    if (!record) {
      if (entry) remove(path.join(this.live, entry.name));
      return this.#entries.delete(session);
    }
    const text = JSON.stringify({ format: FORMAT, ...record });
    if (text === entry?.text) return;
    const name = entry?.name ?? `${randomUUID()}.json`;
    const temporary = path.join(this.live, "next.tmp");
    this.#makeDirectories(); // someone may have deleted them
    // Synchronous, so that a prompt is on disk before it is acknowledged.
    fs.writeFileSync(temporary, text, { mode: 0o600, flush: true });
    patiently(fs.renameSync, temporary, path.join(this.live, name));
    this.#entries.set(session, { name, text, record });
    fs.writeFileSync(path.join(this.live, name + SPARE), text, { mode: 0o600 });
  }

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

  #touch({ name }) {
    fs.utimesSync(path.join(this.live, name), new Date(), new Date());
  }

  consume(names) {
    for (const name of names) remove(path.join(this.handoffs, path.basename(name)));
  }
}
