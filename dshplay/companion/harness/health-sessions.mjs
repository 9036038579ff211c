// Whether a session can start on each preset, and whether the stored sessions can be listed.
import { errorOf, factsOf } from "./health-error.mjs";
import { patchService } from "./services.mjs";

const LISTING_HOLDS_MS = 60_000; // listing reads the head of every log
let listedAt = -Infinity;
// A live harness is not asked for real sessions, since its plugins would record them. What its trial found, or a
// person has met since, holds until a session opens on that preset or one of the rows changes.
let known = { rows: "", errors: new Map() };

const rowsNow = (ctx) => JSON.stringify([...ctx.get("loader").entries()].map(({ options }) => options));

function knownOpenErrors(ctx, fromTrial) {
  if (fromTrial) known = { rows: rowsNow(ctx), errors: new Map(Object.entries(fromTrial)) };
  if (known.errors.size && known.rows !== rowsNow(ctx)) known.errors.clear();
  return known.errors;
}

/** Note how it goes whenever someone opens a session. */
export function watchOpenings(ctx) {
  const noteFailure = (preset, error) => {
    knownOpenErrors(ctx).set(preset, factsOf(error));
    known.rows = rowsNow(ctx);
  };
  patchService(ctx, "agents", "create", (create) => function (options, ...more) {
    const creating = create.call(this, options, ...more);
    const { agentPreset, parentSession } = options?.meta ?? {};
    // A subagent, a fork or a name that is taken can fail for reasons of its own.
    const isTelling = (error) => !parentSession && !options.signal?.aborted && !/already exists/.test(error?.message);
    Promise.resolve(creating)
      .then(() => known.errors.delete(agentPreset), (error) => isTelling(error) && noteFailure(agentPreset, error))
      .catch(() => {}); // the caller hears of the real error, and must not hear of ours
    return creating;
  });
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
  const [list, seen] = [[], knownOpenErrors(ctx, openErrors)];
  for (const { id } of await presets.list()) {
    const loadError = await errorOf(async () => scopes.push(await scopeOf(presets, id)));
    const openError = openSessions && !loadError ? await errorOf(() => openSession(ctx, id)) : (seen.get(id) ?? null);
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
