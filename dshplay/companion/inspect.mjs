// Runs once inside a harness with no bundles, and writes down what only the harness can read:
// its built-in bundles, packages and profile templates.
import fs from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";

const packaged = /^(?:[A-Z]:)?[\\/]snapshot[\\/]/.test(process.argv[1]);
// The executable's own file system has no links, and its realpath is broken.
const real = (file) => (packaged ? file : fs.realpathSync(file));
const manifestOf = (dir) => JSON.parse(fs.readFileSync(path.join(dir, "package.json"), "utf8"));

function locate(name, fromFile) {
  const candidates = (createRequire(fromFile).resolve.paths(name) ?? []).map((dir) => path.join(dir, name));
  return candidates.find((dir) => fs.existsSync(path.join(dir, "package.json")));
}

function installedPackages(root) {
  const found = new Map([[manifestOf(root).name, root]]);
  for (const dir of found.values()) {
    const { dependencies, peerDependencies, optionalDependencies } = manifestOf(dir);
    for (const name of Object.keys({ ...dependencies, ...peerDependencies, ...optionalDependencies })) {
      const at = found.has(name) ? undefined : locate(name, path.join(real(dir), "package.json"));
      if (at) found.set(name, at);
    }
  }
  return found;
}

function copy(from, to) {
  if (!fs.statSync(from).isDirectory()) return fs.writeFileSync(to, fs.readFileSync(from));
  fs.mkdirSync(to, { recursive: true });
  for (const name of fs.readdirSync(from)) if (name !== "node_modules") copy(path.join(from, name), path.join(to, name));
}

export async function apply(_ctx, { out, extract }) {
  const boot = await import("@deepseek-ai/dsh-app-boot");
  const entry = real(process.argv[1]);
  const root = locate("@deepseek-ai/dsh", entry) ?? path.dirname(path.dirname(entry));
  const { version } = manifestOf(root);
  const packages = installedPackages(root);
  const bundles = {};
  for (const [name, dir] of packages) {
    const patch = manifestOf(dir).dsh?.bundle?.patch;
    const files = [patch ?? []].flat().map((file) => path.join(dir, file));
    if (patch && files.every((file) => fs.existsSync(file))) bundles[name] = files.map((file) => fs.readFileSync(file, "utf8"));
  }
  for (const [name, template] of Object.entries(boot.PROFILE_TEMPLATES)) {
    boot.initProfile(path.join(out, "templates", name), template.bundles, template.patchReload);
  }
  for (const [name, via] of Object.entries((packaged && extract[version]) || {})) {
    copy(locate(name, path.join(packages.get(via), "package.json")), path.join(out, "packages", name));
  }
  const origin = packaged ? process.execPath : path.join(root, "package.json");
  const report = { version, packaged, origin, bundles, packages: [...packages.keys()] };
  fs.writeFileSync(path.join(out, "report.json"), JSON.stringify(report));
  process.exit(0);
}
