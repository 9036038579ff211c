// dshplay's companion. It decides nothing: it reports, keeps the journal, holds the gate and does as the keeper says.
// It injects no service, so that a reload of any other row leaves it standing.
import { randomUUID } from "node:crypto";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { Gate } from "./gate.mjs";
import { holdUntilResumed } from "./hold.mjs";
import { Journal } from "./journal.mjs";
import { Link } from "./link.mjs";
import { offerRoutes } from "./routes.mjs";
import { describeRows } from "./rows.mjs";
import { deliver, exists, inspect } from "./sessions.mjs";
import { offerTools } from "./tools.mjs";
import { Work } from "./work.mjs";

const PROTOCOL = 1;
const JOB_POLL_MS = 200;

export const name = "dshplay";

export function apply(ctx, { stateDir, profile }) {
  // In the home's patch file, the row reaches every profile.
  const booted = ctx.get("profileContext")?.name ?? path.basename(fileURLToPath(ctx.baseUrl));
  if (booted !== profile) return;
  const bootId = (globalThis[Symbol.for("dshplay.bootId")] ??= randomUUID());
  let [ready, told, timer] = [false, "", undefined];

  const journal = new Journal(stateDir);
  const state = () => ({ ready: ready && !work.isReloading, sessions: work.reports() });
  const report = () => {
    const now = state();
    gate.reconsider();
    if (JSON.stringify(now) !== told) link.tell("state", now);
    told = JSON.stringify(now);
    // A job's end is announced only to its own agent.
    timer = now.sessions.some(({ jobs }) => jobs.length) ? setTimeout(report, JOB_POLL_MS).unref() : undefined;
    if (timer) timer.isPoll = true;
  };
  const notify = (kind, details) => {
    if (kind !== "changed") return link.tell(kind, details);
    if (timer && !timer.isPoll) return;
    clearTimeout(timer);
    timer = setTimeout(report, 5).unref();
  };
  const work = new Work(ctx, journal, notify);
  const gate = new Gate(ctx, work);

  const handlers = {
    async gate({ position }) {
      gate.set(position);
      if (position === "sealed") await Promise.all([...work.activities.values()].map(({ agent }) => work.flush(agent)));
      work.sync();
      return state();
    },
    // Windows has no signal that lets the harness write its sessions out.
    terminate: () => void setImmediate(() => process.emit("SIGTERM")),
    canRestart: () => Boolean(ctx.get("desktopActions")?.requestRestart),
    requestRestart: () => ctx.get("desktopActions").requestRestart(),
    rows: () => describeRows(ctx),
    inspect: (args) => inspect(ctx, args),
    async deliver(args) {
      await deliver(ctx, work, args);
      report();
    },
    exists: ({ session }) => exists(ctx, session),
    configure({ tools, routes }) {
      setTools(tools);
      setRoutes(routes);
    },
    url() {
      const server = ctx.get("webServer");
      const host = server?.host?.includes(":") ? `[${server.host}]` : (server?.host ?? "127.0.0.1");
      return server && ctx.get("connection")?.authenticatedUrl(`${server.protocol?.replace(":", "") ?? "http"}://${host}:${server.port}`);
    },
  };
  const onUp = () => {
    link.tell("hello", { protocol: PROTOCOL, pid: process.pid, boot_id: bootId });
    told = "";
    report();
  };
  const link = new Link(stateDir, { handlers, onUp, onDown: () => gate.abandon() });
  holdUntilResumed(ctx, work, link);
  const setTools = offerTools(ctx, link);
  const setRoutes = offerRoutes(ctx, link, bootId);

  ctx.effect(() => () => {
    clearTimeout(timer);
    link.close();
  });
  ctx.inject(["appReady"], (inner) => {
    inner.effect(() =>
      inner.appReady.onReady(() => {
        // Not before: a second harness that then fails to get the port must not take the first one's records.
        journal.adopt();
        ready = true;
        notify("changed");
      }),
    );
  });
}
