// Tells an agent that its shells are gone, before its next step. It would otherwise run its next command in the
// wrong directory. An idle agent is not woken for this.
import { randomUUID } from "node:crypto";
import path from "node:path";
import { readStored, removeStored, writeStored } from "./stored.mjs";

function reminderOf(lost) {
  const lines = [
    `A restart or reload of the harness has reset your persistent shells and terminals: ${lost.map(({ name }) => name).join(", ")}.`,
    "Their working directories, variables and running programs are gone. A shell starts afresh; a terminal must be opened again.",
  ];
  for (const { name, tail } of lost) if (tail) lines.push(`The last output of ${name}:\n${tail}`);
  return lines.join("\n");
}

export class TerminalResets {
  #agent;
  #file;
  #open; // each as { key, name, tail }
  #lost;
  #reminder; // the id of the message about those
  #saved;
  #isNew = true;
  #sent;

  constructor(directory, agent) {
    this.#agent = agent;
    this.#file = path.join(directory, "terminals.json");
    const { open = [], lost = [], reminder } = readStored(this.#file) ?? {};
    [this.#open, this.#lost, this.#reminder] = [open, lost, reminder];
    this.#saved = JSON.stringify(this.#state);
  }

  get #state() {
    return { open: this.#open, lost: this.#lost, reminder: this.#reminder };
  }

  /** Outside a teardown, a terminal that has gone was closed by the agent, which knows. */
  update(open, inTeardown) {
    const gone = this.#open.filter(({ key }) => !open.some((each) => each.key === key));
    if (gone.length && (inTeardown || this.#isNew)) {
      this.#lost.push(...gone);
      this.#reminder = randomUUID();
    }
    this.#open = open;
    this.#isNew = false;
  }

  /** Once in each run of the agent, until the message is in its log. */
  remindIfRunning() {
    if (!this.#lost.length) return;
    const due = this.#agent.isRunning ? this.#reminder : undefined;
    const isSent = due === this.#sent;
    this.#sent = due;
    if (due && !isSent) this.#agent.remind(due, reminderOf(this.#lost));
  }

  /** Call when the session is on disk. */
  forgetTold() {
    if (this.#lost.length && this.#agent.wasReminded(this.#reminder)) [this.#lost, this.#reminder] = [[], undefined];
  }

  save() {
    const text = JSON.stringify(this.#state);
    if (text === this.#saved) return;
    if (this.#open.length || this.#lost.length) writeStored(this.#file, { session: this.#agent.id, ...this.#state });
    else removeStored(this.#file);
    this.#saved = text;
  }
}
