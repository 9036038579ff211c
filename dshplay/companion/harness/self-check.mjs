// Finds out what the adapter cannot do on this harness. It calls no model and changes nothing.
import { loginUrl } from "./web.mjs";

const ABILITIES = {
  drain: "drain",
  resume: "resume sessions",
  subagents: "resume subagents",
  jobs: "keep job results",
  routes: "serve the page's routes",
  url: "give the login address",
  tools: "offer tools to agents",
};

const heard = new Set();
const faults = new Map(); // by listener: what it could not handle the last time

/** Notes that an event has come to one of our listeners, and how that went. Returns whether it is news. */
export function noteHeard(event, listener, error) {
  const fault = error && `the known form of the ${event} hook (${error.message ?? error})`;
  const isNews = !heard.has(event) || faults.get(listener) !== fault;
  heard.add(event);
  if (fault) faults.set(listener, fault);
  else faults.delete(listener);
  return isNews;
}

export const forgetFaults = () => faults.clear();

/** Starts a model call that ends in our own listener. Without the hook, it yields a stream that is never started. */
function modelCallsPassHook(ctx) {
  let passed = false;
  const listener = () => {
    passed = true;
    return (async function* () {})();
  };
  const stopListening = ctx.on("llm/stream", listener, { prepend: true });
  try {
    ctx.get("llm").stream({ provider: "dshplay-self-check", model: "none", purpose: "self-check", messages: [] });
  } finally {
    stopListening();
  }
  return passed;
}

/** For an event that cannot be provoked without effects: it has been heard, or the code of its source names it. */
function announces(source, event) {
  if (heard.has(event)) return true;
  const named = new RegExp(`["']${event}["']`);
  for (let each = Object.getPrototypeOf(source); each; each = Object.getPrototypeOf(each)) {
    if (named.test(String(each.constructor))) return true;
  }
  return false;
}

/** Each is `[ability, what it needs, whether that is there]`. A service that a profile leaves out is needed for nothing. */
function needs(ctx) {
  const has = (name, member) => () => ctx.get(name)[member] !== undefined;
  const ifThere = (name, test) => () => !ctx.get(name) || test();
  const method = (key, name, member) => [key, `${name}.${member}`, has(name, member)];
  const methodIfThere = (key, name, member, given = name) => [key, `${name}.${member}`, ifThere(given, has(name, member))];
  const hook = (event, sources) => ["drain", `the ${event} hook`, () => sources().every((source) => announces(source, event))];
  const serviceHook = (event, name) => hook(event, () => [ctx.get(name)].filter(Boolean));
  // These come from an agent's own objects, so they can be checked only once one is loaded.
  const agentHook = (event, partOf) => hook(event, () => ctx.get("agents")?.list().map(partOf) ?? []);
  return [
    method("drain", "agents", "list"),
    method("drain", "sessions", "flush"),
    ["drain", "the llm/stream hook", () => heard.has("llm/stream") || modelCallsPassHook(ctx)],
    serviceHook("tools/execute", "tools"),
    serviceHook("approval/request", "approval"),
    serviceHook("agent/created", "agents"),
    serviceHook("agent/disposed", "agents"),
    agentHook("agent/status", (agent) => agent),
    agentHook("agent/inbox/claimed", (agent) => agent.inbox),
    agentHook("session/event", (agent) => agent.session),
    methodIfThere("drain", "jobs", "list"),
    methodIfThere("drain", "goals", "get"),
    methodIfThere("resume", "sessionController", "resolveAgent", "webServer"),
    methodIfThere("resume", "goals", "resume"),
    methodIfThere("subagents", "subagents", "prompt"),
    methodIfThere("subagents", "sessionQuery", "observeSession", "subagents"),
    methodIfThere("jobs", "jobs", "store"),
    methodIfThere("routes", "webServer", "register"),
    ["routes", "a check of who is logged in", ifThere("webServer", () => has("connection", "requestRejection")() || has("connection", "admit")())],
    ["url", "a source of login addresses", ifThere("webServer", () => loginUrl(ctx))],
    methodIfThere("tools", "tools", "register"),
  ];
}

function holds(test) {
  try {
    return Boolean(test());
  } catch {
    return false;
  }
}

/** Returns `{ key, ability, missing }` for each thing that the harness lacks. Call it once the harness is ready. */
export function checkAdapter(ctx) {
  const lacking = needs(ctx).filter(([, , test]) => !holds(test));
  const misunderstood = [...faults.values()].map((fault) => ["drain", fault]);
  return [...lacking, ...misunderstood].map(([key, missing]) => ({ key, ability: ABILITIES[key], missing }));
}
