// Keeps the work of each turn that ends in an error. If a change was to blame and is undone, the keeper resumes it.
import { randomUUID } from "node:crypto";
import path from "node:path";
import { RETRY_MS } from "./disk-full.mjs";
import { readStored, writeStored } from "./stored.mjs";

export class FailedTurns {
  #work;
  #stepBeganIn = new Map(); // each session's epoch; see protocol/epochs.py

  constructor({ hooks }, stateDir) {
    this.#work = path.join(stateDir, "work");
    hooks.aroundModelRequest(({ session }) => void this.#stepBeganIn.set(session, this.#epoch()));
  }

  #epoch() {
    return readStored(path.join(this.#work, "epochs.json"))?.current ?? 0;
  }

  /** `record` is the session's last in the journal. `claimed` are the turn's prompts, which may not be in its log. */
  keep(record, turn, claimed) {
    const now = this.#epoch();
    const { session, parent, cwd, awaited, goal } = record;
    const queue = claimed.map((message) => ({ target: "next-turn", message }));
    const epochs = [this.#stepBeganIn.get(session) ?? now, now];
    this.#write(`${randomUUID()}.json`, { session, parent, cwd, awaited, goal, active: true, turn, queue, failed_in: epochs });
  }

  turnEnded(session) {
    this.#stepBeganIn.delete(session);
  }

  #write(name, record) {
    try {
      writeStored(path.join(this.#work, "failed", name), record);
    } catch {
      setTimeout(() => this.#write(name, record), RETRY_MS).unref(); // the disk is full
    }
  }
}
