// The health check: facts about whether an agent could work in this harness. dshplay's Python side judges them.
// It calls no model and stores nothing. Only `openSessions` would leave a trace, and only a trial copy asks for that.
import { describeClients } from "./harness/health-clients.mjs";
import { describeMcpServers } from "./harness/health-mcp.mjs";
import { describeModel } from "./harness/health-model.mjs";
import { describePresets, listSessions } from "./harness/health-sessions.mjs";
import { describeSkills } from "./harness/health-skills.mjs";
import { describeRows } from "./harness/rows.mjs";
import { checkAdapter } from "./harness/self-check.mjs";

/** A probe that fails or hangs is named in `unchecked`, so that it passes for neither sound nor broken. */
async function attempt(name, probe, patienceMs, unchecked) {
  let timer;
  const late = new Promise((_, reject) => {
    timer = setTimeout(() => reject(new Error(`no answer within ${patienceMs / 1000} s`)), patienceMs);
  });
  try {
    return (await Promise.race([probe(), late])) ?? null;
  } catch (error) {
    unchecked[name] = String(error?.message ?? error);
    return null;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * `depth` is "start" for only what decides whether a session can start, "glance" for a quick look at everything,
 * and "thorough" after a change, which waits for slow plugins and trusts no earlier answer.
 * `openErrors` are, by preset, what kept a trial copy of this harness from opening a session.
 */
export async function checkHealth(ctx, { depth = "glance", workdir = process.cwd(), openSessions = false, openErrors, patienceMs } = {}) {
  const isThorough = depth === "thorough";
  const facts = { packaged: Boolean(process.pkg), unchecked: {} };
  const gather = (probes) =>
    Promise.all(
      Object.entries(probes).map(async ([name, probe]) => {
        facts[name] = await attempt(name, probe, patienceMs ?? (isThorough ? 9000 : 3000), facts.unchecked);
      }),
    );
  const scopes = []; // of the presets that load; tools and skills are looked up in each
  await gather({
    rows: async () => (await describeRows(ctx)).map(({ config, ...row }) => row),
    presets: () => describePresets(ctx, { scopes, openSessions, openErrors }),
    model: () => describeModel(ctx, { waits: isThorough }),
    sessions: () => listSessions(ctx, { isFresh: isThorough }),
  });
  if (depth === "start") return facts;
  await gather({
    mcp: () => describeMcpServers(ctx, { scopes, workdir }),
    skills: () => describeSkills(ctx, { scopes }),
    clients: () => describeClients(ctx),
    limits: () => checkAdapter(ctx),
  });
  return facts;
}
