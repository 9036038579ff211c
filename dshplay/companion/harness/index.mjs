// The adapter. Only this folder knows the harness's services, events and objects; the rest of the companion gets the
// object that `adapt` returns. Releases are told apart by what they offer, never by their version.
import path from "node:path";
import { fileURLToPath } from "node:url";
import { loadedAgents } from "./agent.mjs";
import { hooks } from "./hooks.mjs";
import { lifecycle } from "./lifecycle.mjs";
import { describeReach, reloadRows } from "./reach.mjs";
import { describeRows } from "./rows.mjs";
import { checkAdapter } from "./self-check.mjs";
import { storedSessions } from "./sessions.mjs";
import { spareSettingsForms } from "./settings-forms.mjs";
import { toolOffer } from "./tools.mjs";
import { web } from "./web.mjs";

const PINNED = Symbol.for("dshplay.pinned");

function adapt(ctx, tree) {
  return {
    agents: loadedAgents(ctx),
    hooks: hooks(ctx),
    lifecycle: lifecycle(ctx, tree),
    sessions: storedSessions(ctx),
    web: web(ctx),
    offerTools: toolOffer(ctx),
    rows: () => describeRows(ctx),
    reach: (args) => describeReach(ctx, args),
    reloadRows: (args) => reloadRows(ctx, args),
    spareSettingsForms: (isSpared) => spareSettingsForms(ctx, isSpared),
    check: () => checkAdapter(ctx),
    /** For a probe that is also run in a trial, where there is no companion. */
    bind: (probe) => (args) => probe(ctx, args),
  };
}

/** Calls `start` with the adapter, if this harness is the one that the companion's row is meant for. */
export function attach(ctx, { stateDir, profile }, start) {
  const booted = ctx.get("profileContext");
  // In the home's patch file, the row reaches every profile.
  if ((booted?.name ?? path.basename(fileURLToPath(ctx.baseUrl))) !== profile) return;
  const tree = ctx.fiber.entry?.parent.tree;
  const isRereadLive = booted?.overlayPaths?.includes(path.join(stateDir, "companion.json"));
  if (!isRereadLive) return start(adapt(ctx, tree));
  // An upgrade of dshplay rewrites that file, and swapping the companion would open its gate in the middle of a
  // change. So the first companion lives outside its row, for as long as the process does.
  globalThis[PINNED] ??= ctx.root.plugin({ name: "dshplay", apply: (lasting) => void start(adapt(lasting, tree)) });
}
