// Whatever a trial's process does to files outside its copy, it sees the effect and the real files do not.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

const SHADOW = fileURLToPath(new URL("../../dshplay/companion/shadow.cjs", import.meta.url));

function scene(t) {
  const root = fs.mkdtempSync(path.join(os.tmpdir(), "shadow-"));
  t.after(() => fs.rmSync(root, { recursive: true }));
  for (const folder of ["real/sub", "copy/node_modules", "tmp"]) fs.mkdirSync(path.join(root, folder), { recursive: true });
  for (const file of ["real/a", "real/sub/b"]) fs.writeFileSync(path.join(root, file), "old");
  fs.symlinkSync(path.join(root, "real/a"), path.join(root, "real/sub/link"));
  fs.symlinkSync(path.join(root, "real"), path.join(root, "copy/linked"));
  fs.linkSync(path.join(root, "real/a"), path.join(root, "copy/node_modules/shared"));
  return root;
}

function contents(folder) {
  const describe = (file) => [file, fs.lstatSync(file).mode, fs.statSync(file).isFile() && fs.readFileSync(file, "utf8")];
  return fs.readdirSync(folder, { recursive: true }).sort().map((name) => describe(path.join(folder, name)));
}

function run(root, code, preload) {
  const script = `const fs = require("fs"), read = (name) => fs.readFileSync(name, "utf8"); (async () => { ${code} })().then(console.log)`;
  const env = { DSH_HOME: path.join(root, "copy"), TMPDIR: path.join(root, "tmp") };
  return execFileSync(process.execPath, [...preload, "-e", script, "--", "--profile"], { cwd: path.join(root, "real"), env, encoding: "utf8" });
}

const SCENES = {
  "an append": `fs.appendFileSync("a", "!"); return read("a")`,
  "a write in place": `const file = await fs.promises.open("a", "r+"); await file.write("n"); await file.close(); return read("a")`,
  "a stream": `await new Promise((done) => fs.createWriteStream("a").end("new", done)); return read("a")`,
  "an atomic write": `await fs.promises.writeFile("a.tmp", "new"); await fs.promises.rename("a.tmp", "a"); return [read("a"), fs.existsSync("a.tmp")]`,
  "a lock that is taken": `try { fs.openSync("a", "wx") } catch (error) { return error.code }`,
  "a write into no folder": `try { fs.writeFileSync("none/c", "") } catch (error) { return error.code }`,
  "new folders": `fs.mkdirSync("x/y", { recursive: true }); fs.writeFileSync("x/y/z", ""); return fs.readdirSync("x/y")`,
  "a removed tree": `fs.rmSync("sub", { recursive: true }); return [fs.existsSync("sub/b"), read("a")]`,
  "a moved tree": `fs.writeFileSync("sub/b", "new"); fs.renameSync("sub", "moved"); return [read("moved/b"), fs.existsSync("sub")]`,
  "a link in a moved tree": `fs.renameSync("sub", "moved"); fs.writeFileSync("moved/link", "new"); return read("a")`,
  "a removed link": `fs.unlinkSync("../copy/linked"); return [fs.existsSync("../copy/linked"), read("a")]`,
  "a link out of the copy": `fs.writeFileSync("../copy/linked/a", "new"); return read("a")`,
  "a package's own file": `fs.writeFileSync("../copy/node_modules/shared", "new"); return read("../copy/node_modules/shared")`,
  "a mode": `fs.chmodSync(require("url").pathToFileURL("a"), 0o600); return fs.statSync("a").mode`,
  "a copied tree": `await fs.promises.cp("sub", "twin", { recursive: true }); return read("twin/b")`,
};

for (const [name, code] of Object.entries(SCENES)) {
  test(name, (t) => {
    const root = scene(t);
    const before = contents(path.join(root, "real"));
    assert.equal(run(root, code, ["--require", SHADOW]), run(scene(t), code, []));
    assert.deepEqual(contents(path.join(root, "real")), before);
  });
}
