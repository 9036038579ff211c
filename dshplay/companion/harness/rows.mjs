// The rows of the running tree, as the loader sees them.

const STATES = ["pending", "loading", "active", "failed", "failed", "loading"];

async function failureOf(entry) {
  try {
    await (entry.fiber ? entry.fiber.await() : entry.parent.tree.import(entry.options.name));
  } catch (error) {
    return String(error?.message ?? error);
  }
  return "it did not load";
}

async function describe(entry) {
  const { id, name, config } = entry.options;
  try {
    if (entry.disabled) return { id, name, config, state: "disabled" };
  } catch (error) {
    return { id, name, config, state: "failed", reason: `its \`disabled\` expression fails: ${error.message}` };
  }
  const state = STATES[entry.fiber?.state] ?? "failed";
  if (state === "failed") return { id, name, config, state, reason: await failureOf(entry) };
  if (state !== "pending") return { id, name, config, state };
  const missing = Object.keys(entry.fiber.inject).filter((service) => entry.fiber.ctx.get(service) === undefined);
  return { id, name, config, state, reason: `it waits for ${missing.join(", ")}` };
}

/** Every row of the running tree, and why it is not active if it is not. */
export const describeRows = (ctx) => Promise.all([...ctx.get("loader").entries()].map(describe));
