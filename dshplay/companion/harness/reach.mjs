// What changing a row would take with it, and making the harness reload now. The keeper's caller judges the facts.
import { patchService, service } from "./services.mjs";

const ACTIVE = 2;
const REGISTERS_TOOL = "tools.register()";
const toolsOfFiber = new WeakMap();

/** Notes which plugin registers which tool, since the harness does not keep that. */
export function watchTools(ctx) {
  patchService(ctx, "tools", "register", (register) => function (definition) {
    const fiber = ownFiber(this.ctx);
    if (fiber) toolsOfFiber.set(fiber, new Set([...(toolsOfFiber.get(fiber) ?? []), definition?.name]));
    return register.call(this, definition);
  });
}

// `ctx.plugin()` returns a stand-in for the fiber, and only the context knows the fiber itself.
const ownFiber = (ctx) => ctx?.fiber;

/** For each fiber, those that cannot be without it: its children, and whatever has injected a service of its. */
function dependentsOfEach(ctx) {
  const dependents = new Map();
  for (const fiber of [...ctx.registry.values()].flatMap(({ fibers }) => [...fibers])) {
    for (const needed of [fiber.parent.fiber, ...Object.values(fiber.store ?? {}).map((each) => each.fiber)]) {
      if (!dependents.has(needed)) dependents.set(needed, []);
      dependents.get(needed).push(fiber);
    }
  }
  return dependents;
}

/** The fibers that go down with this one. */
function takenAlong(fiber, dependents) {
  const taken = new Set([fiber]);
  for (const gone of taken) for (const other of dependents.get(gone) ?? []) taken.add(other);
  return [...taken];
}

const labelsOf = (effects) => effects.flatMap(({ label, children }) => [label, ...labelsOf(children ?? [])]);
const quotedIn = (labels, call) => labels.filter((label) => label.startsWith(`${call}("`)).map((label) => label.slice(call.length + 2, -2));
const unique = (items) => [...new Set(items)];

/** The paths of the config that the loader swaps in place. It looks into plain objects only. */
function volatilePaths(schema, path = [], above = []) {
  if (schema?.meta?.volatile) return [path];
  if (schema?.type !== "object" || !schema.dict || above.includes(schema)) return [];
  return Object.entries(schema.dict).flatMap(([key, inner]) => volatilePaths(inner, [...path, key], [...above, schema]));
}

function describe(ctx, entry, rows, dependents) {
  const fiber = ownFiber(entry.fiber?.ctx);
  if (fiber?.state !== ACTIVE) return { active: false };
  const fibers = takenAlong(fiber, dependents);
  const labels = fibers.flatMap((each) => labelsOf(each.getEffects()));
  const toolsOf = (each) => [...(toolsOfFiber.get(each) ?? [])];
  const registers = (each) => labelsOf(each.getEffects()).filter((label) => label === REGISTERS_TOOL).length;
  return {
    active: true,
    volatile: volatilePaths(fiber.runtime?.Config),
    takes_companion: fibers.includes(ctx.fiber),
    takes_presets: fibers.some((each) => each.entry && !rows.has(each.entry)),
    provides: unique(quotedIn(labels, "ctx.provide")),
    injects: unique(fibers.flatMap((each) => Object.keys(each.inject))),
    listens: unique(quotedIn(labels, "ctx.on")),
    // A tool that was registered before the companion came has no known owner.
    tools: fibers.every((each) => toolsOf(each).length >= registers(each)) ? unique(fibers.flatMap(toolsOf)) : null,
    serves_models: labels.includes("llm.registerAdapter()"),
  };
}

function rowsNamed(ctx, ids) {
  const wanted = new Set(ids);
  return [...service(ctx, "loader").entries()].filter(({ options }) => wanted.has(options.id));
}

/** For each of these rows that the harness has, what a reload of it would reach. */
export function describeReach(ctx, { rows: ids }) {
  if (typeof service(ctx, "hmr").reconcileProfile !== "function") throw new Error("this harness cannot be told to reload");
  const [rows, asked] = [new Set(service(ctx, "loader").entries()), rowsNamed(ctx, ids)];
  if (asked.length > unique(asked.map(({ options }) => options.id)).length) throw new Error("two rows have one id");
  const dependents = dependentsOfEach(ctx);
  return Object.fromEntries(asked.map((entry) => [entry.options.id, describe(ctx, entry, rows, dependents)]));
}

/** Why the values in force are not the row's. The loader only logs that, and keeps the old ones. */
function whyNotInForce({ fiber: standIn, options }) {
  const fiber = ownFiber(standIn?.ctx);
  const paths = fiber?.state === ACTIVE ? volatilePaths(fiber.runtime?.Config) : [];
  if (!paths.length) return undefined;
  try {
    const raw = fiber.ctx.waterfall(fiber, "internal/config", options.config, () => options.config);
    const { issues, value } = fiber.runtime.Config["~standard"].validate(raw);
    if (issues) return issues.map(({ message }) => message).join("; ");
    const textAt = (config, path) => JSON.stringify(path.reduce((outer, key) => outer?.[key], config)?.get());
    const stale = paths.find((path) => textAt(value, path) !== textAt(fiber.config, path));
    return stale && `it keeps its old \`${stale.join(".")}\``;
  } catch (error) {
    return String(error?.message ?? error);
  }
}

/** Has the harness read its patch files now, and not after its watcher's two seconds. Returns the values that it refused. */
export async function reloadRows(ctx, { rows: ids }) {
  // The keys first, since a row may need a new one, and their own watcher takes a moment too.
  const credentials = ctx.get("credentials");
  await credentials?.enqueue?.(() => credentials.refresh()).catch(() => {});
  const hmr = service(ctx, "hmr");
  if (typeof hmr.reconcileProfile !== "function") throw new Error("this harness cannot be told to reload");
  // It also rejects for a row that fails, which the health check goes on to name.
  await hmr.runExclusive(() => hmr.reconcileProfile()).catch(() => {});
  return Object.fromEntries(rowsNamed(ctx, ids).map((entry) => [entry.options.id, whyNotInForce(entry)]).filter(([, why]) => why));
}
