// dshplay's companion: it reports the harness's work to the keeper, keeps the journal, holds the gate and does as the
// keeper says. See docs/companion.md.
import { randomUUID } from "node:crypto";
import { forgetDeletedSessions } from "./carryover.mjs";
import { deliver } from "./delivery.mjs";
import { Gate } from "./gate.mjs";
import { attach } from "./harness/index.mjs";
import { checkHealth } from "./health.mjs";
import { Link } from "./link.mjs";
import { PartialHold } from "./partial-hold.mjs";
import { Reporter } from "./reporter.mjs";
import { awaitResume } from "./resume-barrier.mjs";
import { routeOffer } from "./routes.mjs";
import { Tracker } from "./tracker.mjs";
import { WaitingRoom } from "./waiting-room.mjs";

const PROTOCOL = 1;

export const name = "dshplay";

export function apply(ctx, config) {
  attach(ctx, config, (harness) => start(harness, config.stateDir));
}

function start(harness, stateDir) {
  const { lifecycle, sessions } = harness;
  const bootId = (globalThis[Symbol.for("dshplay.bootId")] ??= randomUUID());

  const room = new WaitingRoom();
  const tracker = new Tracker(harness, stateDir, (kind, details) => {
    if (kind === "rowsChanged") return reporter.recheck();
    if (kind !== "changed") return link.tell(kind, details);
    room.reconsider();
    reporter.soon();
  });
  const gate = new Gate(harness, tracker, room);
  const partialHold = new PartialHold(harness, room);
  const reporter = new Reporter(harness, tracker, room, (call, args) => link.tell(call, args));

  const handlers = {
    async gate({ position, parking }) {
      gate.set(position, parking);
      await tracker.refresh();
      return reporter.state();
    },
    hold({ scope }) {
      partialHold.set(scope);
      return { ...reporter.state(), ...partialHold.state() };
    },
    pause: () => room.takeLongestPause(),
    reach: harness.reach,
    reloadRows: harness.reloadRows,
    terminate: lifecycle.terminate,
    canRestart: lifecycle.canRestart,
    requestRestart: lifecycle.requestRestart,
    rows: harness.rows,
    health: harness.bind(checkHealth),
    url: harness.web.loginUrl,
    inspect: sessions.inspect,
    exists: ({ session }) => sessions.exists(session),
    async deliver(args) {
      await deliver(harness, tracker, args);
      reporter.now();
    },
    configure({ tools, routes }) {
      harness.offerTools(tools, (name, input, session) => link.ask("tool", { name, input, session }));
      offerRoutes(routes);
    },
  };
  const onUp = () => {
    link.tell("hello", { protocol: PROTOCOL, pid: process.pid, boot_id: bootId });
    reporter.fromScratch();
  };
  const onDown = () => {
    gate.abandon();
    partialHold.abandon();
  };
  const link = new Link(stateDir, { handlers, onUp, onDown });
  const offerRoutes = routeOffer(harness.web, link, bootId);
  const tellTrouble = (what) => (error) => link.tell("trouble", { message: `${what}: ${error.message}` });

  tracker.onLoaded = (activity) => awaitResume(activity, tracker, link).catch(tellTrouble("cannot keep new prompts behind restored work"));
  harness.hooks.onFault(() => reporter.recheck());
  harness.spareSettingsForms(() => !reporter.isBooted); // interrupted work is waiting for the boot
  lifecycle.onDispose(() => {
    reporter.stop();
    link.close();
  });
  lifecycle.onReady(() => {
    // Not before: a second harness that then fails to get the port must not take the first one's records.
    tracker.journal.adopt();
    reporter.booted();
    forgetDeletedSessions(stateDir, sessions.isStored).catch(tellTrouble("cannot remove old job results"));
  });
}
