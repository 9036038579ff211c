// Runs once inside a harness with no bundles, and writes down what only the harness can read: its built-in
// bundles, packages and profile templates, its plugins' config keys, and how it behaves where releases differ.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { describePlugin, entryFile, manifestOf } from "./config-keys.mjs";

const LAUNCHER = "@deepseek-ai/dsh";
const BOOT = `${LAUNCHER}-app-boot`;
const packaged = /^(?:[A-Z]:)?[\\/]snapshot[\\/]/.test(process.argv[1]);
// The executable's own file system has no links, and its realpath is broken.
const real = (file) => (packaged ? file : fs.realpathSync(file));
const load = (dir) => import(pathToFileURL(entryFile(dir)).href);

function locate(name, fromFile) {
  const candidates = (createRequire(fromFile).resolve.paths(name) ?? []).map((dir) => path.join(dir, name));
  return candidates.find((dir) => fs.existsSync(path.join(dir, "package.json")));
}

function installedPackages(root) {
  const found = new Map([[manifestOf(root).name, root]]);
  for (const dir of found.values()) {
    const { dependencies, peerDependencies, optionalDependencies } = manifestOf(dir);
    for (const name of Object.keys({ ...dependencies, ...peerDependencies, ...optionalDependencies })) {
      const at = found.has(name) ? undefined : locate(name, path.join(dir, "package.json"));
      if (at) found.set(name, real(at));
    }
  }
  return found;
}

function copy(from, to) {
  if (!fs.statSync(from).isDirectory()) return fs.writeFileSync(to, fs.readFileSync(from));
  fs.mkdirSync(to, { recursive: true });
  for (const name of fs.readdirSync(from)) if (name !== "node_modules") copy(path.join(from, name), path.join(to, name));
}

/** The harness's own packages whose main file matches, each as [name, directory]. */
function packagesMatching(packages, pattern) {
  return [...packages].filter(([name, dir]) => {
    const file = name.startsWith(`${LAUNCHER}-`) && entryFile(dir);
    return file && pattern.test(fs.readFileSync(file, "utf8"));
  });
}

/** An export of the harness, from whichever package has it in this release. */
async function findExport(packages, name) {
  const boot = packages.has(BOOT) ? await load(packages.get(BOOT)) : {};
  if (name in boot) return boot[name];
  for (const [, dir] of packagesMatching(packages, new RegExp(`\\b${name}\\b`))) {
    const exports = await load(dir).catch(() => ({}));
    if (name in exports) return exports[name];
  }
}

const subpathsOf = ([name, dir]) => [name, Object.keys(manifestOf(dir).exports ?? {}).filter((key) => key.startsWith("./"))];

function readBundles(packages) {
  const bundles = {};
  for (const [name, dir] of packages) {
    const patch = manifestOf(dir).dsh?.bundle?.patch;
    const files = [patch ?? []].flat().map((file) => path.join(dir, file));
    if (patch && files.every((file) => fs.existsSync(file))) bundles[name] = files.map((file) => fs.readFileSync(file, "utf8"));
  }
  return bundles;
}

/** Without templates no profile can be created, but one that exists can still be managed. */
async function writeTemplates(packages, out) {
  const initProfile = await findExport(packages, "initProfile");
  const templates = (initProfile && (await findExport(packages, "PROFILE_TEMPLATES"))) ?? {};
  fs.mkdirSync(out);
  for (const [name, template] of Object.entries(templates)) {
    await initProfile(path.join(out, name), template.bundles, template.patchReload);
  }
}

/** Every plugin that a built-in bundle names, and every other built-in one that has a schema. */
async function describePlugins(packages, bundles) {
  const named = Object.values(bundles).flat().join("\n").match(/@deepseek-ai\/[\w./-]+/g) ?? [];
  const withSchema = packagesMatching(packages, /\bConfig = /).map(([name]) => name);
  const plugins = {};
  for (const specifier of new Set([...named, ...withSchema])) {
    const [scope, name, ...rest] = specifier.split("/");
    const dir = name !== "dsh" && packages.get(`${scope}/${name}`);
    const file = dir && entryFile(dir, [".", ...rest].join("/"));
    if (file) plugins[specifier] = await describePlugin(file);
  }
  return plugins;
}

/** Whether a patch reaches a row that an earlier patch put into a group by replacing the group's `config`. */
async function patchesReplacedGroups(packages) {
  const compose = await findExport(packages, "composeEntries");
  const patches = [
    { insert: [{ id: "group", name: "cordis:group", group: true, config: [] }] },
    { id: "group", config: [{ id: "child", name: "child" }] },
    { id: "child", disabled: true },
  ];
  try {
    return JSON.stringify(await compose([patches], () => {})).includes('"disabled":true');
  } catch {
    return false;
  }
}

/** Those of `names` that the home's `.env` may set. This home is a scratch one. */
async function allowedInEnv(packages, names) {
  const loadEnv = await findExport(packages, "loadLayeredEnv");
  const allowed = [];
  for (const name of names) {
    fs.writeFileSync(path.join(process.env.DSH_HOME, ".env"), `${name}=http://127.0.0.1:9\n`);
    try {
      await loadEnv("dsh", path.join(process.env.DSH_HOME, "profiles"), () => {});
      allowed.push(name);
    } catch {} // that is how the harness refuses a name
  }
  return allowed;
}

export async function apply(_ctx, { out, extract, envNames }) {
  const entry = real(process.argv[1]);
  const root = real(locate(LAUNCHER, entry) ?? path.dirname(path.dirname(entry)));
  const { version } = manifestOf(root);
  const packages = installedPackages(root);
  const bundles = readBundles(packages);
  await writeTemplates(packages, path.join(out, "templates"));
  for (const [name, via] of Object.entries((packaged && extract[version]) || {})) {
    copy(locate(name, path.join(packages.get(via), "package.json")), path.join(out, "packages", name));
  }
  const report = {
    version,
    packaged,
    origin: packaged ? process.execPath : path.join(root, "package.json"),
    bundles,
    packages: [...packages.keys()],
    subpaths: Object.fromEntries([...packages].filter(([name]) => name.startsWith(LAUNCHER)).map(subpathsOf)),
    patches_replaced_groups: await patchesReplacedGroups(packages),
    allowed_in_env: await allowedInEnv(packages, envNames),
    imports_settings: packagesMatching(packages, /"settings\.yaml"[^]{0,300}\.imported/).length > 0,
  };
  fs.writeFileSync(path.join(out, "report.json"), JSON.stringify(report));
  // Last, so that a plugin which ends the process as it is imported does not cost the report.
  fs.writeFileSync(path.join(out, "plugins.json"), JSON.stringify(await describePlugins(packages, bundles)));
  process.exit(0);
}
