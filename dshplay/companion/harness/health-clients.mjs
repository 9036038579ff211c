// What each third-party browser script registers with the page. One that gets it wrong keeps the whole page from loading.
import { once } from "node:events";
import fs from "node:fs";
import { Worker } from "node:worker_threads";

const TRUSTED = /^(?:@deepseek-ai\/|dshplay-companion$)/;
const known = new Map(); // by package and revision

/** Runs in a thread of its own, from its text, so that nothing the script does can hold up or end the harness. */
function runAsPage() {
  const vm = require("node:vm");
  const { parentPort, workerData: { file, source } } = require("node:worker_threads");
  process.on("unhandledRejection", () => {});
  const facts = { registered: [], error: null };
  // Stands in for every part of the browser.
  const anything = new Proxy(function () {}, {
    get: (_, key) => (key === Symbol.toPrimitive ? () => "" : key === "then" ? undefined : anything),
    apply: () => anything,
    construct: () => anything,
  });
  const page = { __ModuleLoader__: { load: (registration) => registration.chunk ?? facts.registered.push(String(registration.id)) } };
  for (const name of ["document", "navigator", "location", "localStorage", "console", "addEventListener", "setTimeout"]) page[name] = anything;
  try {
    vm.runInContext("var window = globalThis, self = globalThis", vm.createContext(page));
    new vm.Script(source, { filename: file }).runInContext(page, { timeout: 1000 });
  } catch (error) {
    facts.error = { name: String(error?.name), message: String(error?.message ?? error) };
  }
  parentPort.postMessage(facts);
}

async function examine(file) {
  const workerData = { file, source: fs.readFileSync(file, "utf8") };
  const worker = new Worker(`(${runAsPage})()`, { eval: true, workerData, execArgv: [], env: {} });
  try {
    return (await once(worker, "message"))[0];
  } finally {
    void worker.on("error", () => {}).terminate();
  }
}

export async function describeClients(ctx) {
  const modules = ctx.get("clientModules");
  const found = [];
  for (const { id, rev } of modules?.graph().entries ?? []) {
    if (TRUSTED.test(id)) continue;
    const [key, file] = [`${id} ${rev}`, modules.clientPath(id)];
    if (!known.has(key)) known.set(key, await examine(file));
    found.push({ package: id, file, ...known.get(key) });
  }
  return found;
}
