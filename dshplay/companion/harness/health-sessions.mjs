// Whether a session can start on each preset, and whether the stored sessions can be listed.
import { errorOf } from "./health-error.mjs";

const LISTING_HOLDS_MS = 60_000; // listing reads the head of every log
let listedAt = -Infinity;
// A live harness is not asked for real sessions, so what its trial found holds until one of its rows changes.
let fromTrial = { rows: "", openErrors: {} };

const rowsNow = (ctx) => JSON.stringify([...ctx.get("loader").entries()].map(({ options }) => options));

function knownOpenErrors(ctx, openErrors) {
  if (openErrors) fromTrial = { rows: rowsNow(ctx), openErrors };
  const holds = Object.keys(fromTrial.openErrors).length > 0 && fromTrial.rows === rowsNow(ctx);
  return new Map(holds ? Object.entries(fromTrial.openErrors) : []);
}

/** Bring the preset's plugins up as a new session does, and give the scope that holds them. */
async function scopeOf(presets, id) {
  if (!presets.acquireScope) return presets.standingKeyFor(id);
  const held = await presets.acquireScope(id);
  await held[Symbol.asyncDispose](); // the registry itself keeps a current preset up
  return held.key;
}

/** Create a real session, and write its system prompt as its first turn would. No turn is started. */
async function openSession(ctx, agentPreset) {
  const controller = ctx.get("sessionController");
  if (!controller) return;
  const { sessionId } = await controller.create({ cwd: process.cwd(), agentPreset });
  const agent = ctx.get("agents").get(sessionId);
  const assembly = await ctx.get("systemPrompt").assemble({ agent, scope: agent });
  const row = [...ctx.get("loader").entries()].find(({ options }) => options.name === "@deepseek-ai/dsh-system-prompt");
  (await row?.parent.tree.import(row.options.name))?.renderPrompt?.(assembly);
}

export async function describePresets(ctx, { scopes, openSessions, openErrors }) {
  const presets = ctx.get("agentPresets");
  if (!presets) return null;
  if (!presets.acquireScope && !presets.standingKeyFor) throw new Error("this harness offers no way to load a preset");
  const [list, known] = [[], knownOpenErrors(ctx, openErrors)];
  for (const { id } of await presets.list()) {
    const loadError = await errorOf(async () => scopes.push(await scopeOf(presets, id)));
    const openError = openSessions && !loadError ? await errorOf(() => openSession(ctx, id)) : (known.get(id) ?? null);
    list.push({ id, loadError, openError });
  }
  return { default: presets.defaultId, list };
}

export async function listSessions(ctx, { isFresh }) {
  const stored = ctx.get("sessionPersistence");
  if (!stored) return null;
  if (!isFresh && performance.now() - listedAt < LISTING_HOLDS_MS) return { error: null };
  const error = await errorOf(() => stored.list());
  listedAt = error ? -Infinity : performance.now();
  return { error };
}
