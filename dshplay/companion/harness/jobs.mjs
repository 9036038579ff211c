// Background jobs, which the harness keeps in memory only, and the tools with which a model reads them.
import { service } from "./services.mjs";

const FINISHED = ["completed", "killed", "failed"];
const SHELL_KINDS = ["bash", "pwsh", "pty-send"];

/** `shown` is the job as the model's tools describe it. */
export function jobsOf(ctx, agent) {
  const jobs = ctx.get("jobs");
  // 0.2 takes the session's id, and 0.1 the agent. Either lists the jobs that nobody owns.
  const listed = jobs ? [...jobs.list(agent.id), ...jobs.list(agent)] : [];
  return [...new Map(listed.map((job) => [job.id, job])).values()].map((job) => {
    const { id, kind, label, status, detail, startedAt, finishedAt } = job;
    const shown = { id, kind, label, status, detail, startedAt, finishedAt };
    return {
      id,
      kind,
      label,
      isFinished: FINISHED.includes(status),
      isOwn: (job.owner ?? job.ownerSession) === agent.id,
      mayAwaitAgents: !SHELL_KINDS.includes(kind),
      shown,
      shownIfCut: { ...shown, status: "killed", detail: "cut off by a restart of the harness" },
    };
  });
}

/** What `job_output` would give now. The harness's own `read` would use that up. */
export function resultOf(ctx, jobId) {
  const record = service(ctx, "jobs").store.get(jobId);
  if (record.ring) return unreadInRing(record);
  if (!("readOutput" in record)) throw new Error("a job's output is not where it was expected");
  if (!record.readOutput) return record.output ?? "";
  // 0.1 can only read a stream destructively, so the text is put back.
  const { readOutput } = record;
  const text = readOutput();
  record.readOutput = () => {
    record.readOutput = readOutput;
    return text + readOutput();
  };
  return text;
}

function unreadInRing({ ring, modelCursor, result, resultDelivered, spillPaths }) {
  const { chunks, lossy } = ring.readFrom(modelCursor);
  const textOf = (wanted) => chunks.filter(({ channel }) => wanted(channel)).map(({ text }) => text).join("");
  const errors = textOf((channel) => channel === "stderr");
  const hasGap = lossy || chunks.some(({ gapBefore }) => gapBefore);
  const parts = [
    textOf((channel) => channel !== "stderr" && channel !== "log"),
    errors && `[stderr]\n${errors}`,
    hasGap && `[part of the output is missing here; the harness wrote all of it to: ${spillPaths.filter(Boolean).join(", ") || "no file"}]`,
    !resultDelivered && result,
  ];
  return parts.filter(Boolean).map((part) => part.replace(/\n$/, "")).join("\n");
}

/** 0.1 numbers its jobs from 1 at every boot, and a new job must not take the id of one whose result is kept. */
export function reserveJobId(ctx, jobId) {
  const counters = ctx.get("jobs")?.counters;
  const [, kind, number] = /^(.*)-(\d+)$/.exec(jobId) ?? [];
  if (counters && kind) counters.set(kind, Math.max(counters.get(kind) ?? 0, Number(number)));
}

/** Runs a tool call. The job tools also answer for the jobs in `kept`, which the harness has forgotten. */
export async function runWithKeptJobs(exec, next, kept) {
  const success = (value) => ({ isError: false, value, content: [] }); // the harness renders the value
  const jobId = exec.arguments?.job_id;
  if (exec.name === "job_output") {
    const forgotten = kept.find(jobId);
    const result = forgotten ? success({ text: forgotten.text, job: forgotten.job }) : await next();
    if (FINISHED.includes(result.value?.job?.status)) kept.markRead(jobId);
    return result;
  }
  if (exec.name === "job_kill") {
    const forgotten = kept.find(jobId);
    if (forgotten) return success({ outcome: "already-finished", job: forgotten.job });
  }
  const result = await next();
  const forgotten = exec.name === "job_list" && Array.isArray(result.value) ? kept.list() : [];
  return forgotten.length ? success([...forgotten, ...result.value]) : result;
}
