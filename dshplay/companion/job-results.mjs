// The results of one agent's background jobs, kept on disk until the agent has read them. After a restart the
// harness no longer knows the jobs, and its job tools are answered from here.
import path from "node:path";
import { fileNameFor } from "./carryover.mjs";
import { listStored, readStored, removeStored, writeStored } from "./stored.mjs";

export class JobResults {
  #agent;
  #directory;
  #kept = new Map(); // by id: the job, as the model is shown it
  #final = new Set(); // finished, and written
  #read = new Set();
  #spent = []; // read, and still on disk

  constructor(directory, agent) {
    this.#agent = agent;
    this.#directory = directory;
    const results = listStored(directory).map((name) => readStored(path.join(directory, name)));
    for (const { job } of results.filter((each) => each?.job).sort((a, b) => a.job.startedAt - b.job.startedAt)) {
      this.#kept.set(job.id, job);
      agent.reserveJobId(job.id);
    }
  }

  #file(id) {
    return path.join(this.#directory, `job-${fileNameFor(id)}.json`);
  }

  /** Reads what has to be written. When `isEnding`, that includes the output so far of the jobs that still run. */
  collect(jobs, isEnding) {
    const due = jobs.filter(({ id, isOwn, isFinished }) => isOwn && (isFinished || isEnding) && !this.#final.has(id) && !this.#read.has(id));
    return due.map(({ id, isFinished, shown, shownIfCut }) => ({ isFinished, job: isFinished ? shown : shownIfCut, text: this.#agent.resultOf(id) }));
  }

  save(results) {
    for (const { isFinished, job, text } of results) {
      writeStored(this.#file(job.id), { session: this.#agent.id, job, text });
      this.#kept.set(job.id, JSON.parse(JSON.stringify(job))); // a tool's result may hold no `undefined`
      if (isFinished) this.#final.add(job.id);
    }
  }

  /** The kept jobs that the harness does not know. */
  list() {
    const known = new Set(this.#agent.jobs().map(({ id }) => id));
    return [...this.#kept.values()].filter(({ id }) => !known.has(id));
  }

  /** One of those, with its unread text. */
  find(id) {
    const job = this.#kept.has(id) && this.list().find((each) => each.id === id);
    if (!job) return undefined;
    if (this.#read.has(id)) return { job, text: "" };
    return { job, text: readStored(this.#file(id))?.text ?? "[the file that kept this output is damaged]" };
  }

  markRead(id) {
    this.#read.add(id);
    this.#spent.push(id);
  }

  /** Call when the session is on disk, with all that the agent has read. */
  forgetRead() {
    for (const id of this.#spent.splice(0)) removeStored(this.#file(id));
  }
}
