// Loaded before all else in a trial boot. A plugin can work out the place of its data in its own code, and the live
// harness is using that data. So what the copy changes outside itself is first copied in, and is changed there.
const childProcess = require("node:child_process");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const os = require("node:os");
const path = require("node:path");
const { fileURLToPath } = require("node:url");

const MOST_ENTRIES = 2000; // of a folder that is changed as a whole; a larger one arrives empty
const { copyFileSync, cpSync, existsSync, lstatSync, mkdirSync, readdirSync, renameSync } = fs;
const realpath = fs.realpathSync.native;
const { O_WRONLY, O_RDWR, O_CREAT } = fs.constants;

const copy = realpath(process.env.DSH_HOME);
const disposable = [os.tmpdir(), process.env.XDG_CACHE_HOME, process.env.PKG_NATIVE_CACHE_PATH].filter(Boolean).map(resolved);
const taken = new Set(); // the places outside for which the shadow now stands, with all that is below them
let isBusy = false; // some of Node's functions call others

const isWithin = (place, folder) => place === folder || place.startsWith(folder + path.sep);
const shadowOf = (place) => path.join(copy, "shadow", place.replace(":", ""));

/** The absolute path without links, also of a file that does not exist yet. */
function resolved(name) {
  const place = path.resolve(name);
  try {
    return realpath(place);
  } catch {
    return path.dirname(place) === place ? place : path.join(resolved(path.dirname(place)), path.basename(place));
  }
}

const isTaken = (place) => taken.has(place) || (path.dirname(place) !== place && isTaken(path.dirname(place)));

/** Caches and temporary files are nobody's data, and other programs are often told to read them. */
const isDisposable = (place) => disposable.some((folder) => isWithin(place, folder)) || /[\\/]\.cache[\\/]/.test(place);

/** What cannot be read cannot be copied, and the call that follows then fails by itself. */
function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** The copy's packages are hard links to the real ones. */
function unshare(file) {
  copyFileSync(file, `${file}.own`);
  renameSync(`${file}.own`, file);
}

function copyIn(place, found, withEntries) {
  const shadow = shadowOf(place);
  if (existsSync(path.dirname(place))) mkdirSync(path.dirname(shadow), { recursive: true });
  if (!found) return;
  const isLeftEmpty = found.isDirectory() && (!withEntries || readdirSync(place, { recursive: true }).length > MOST_ENTRIES);
  if (isLeftEmpty) mkdirSync(shadow, { recursive: true });
  else cpSync(place, shadow, { recursive: true, filter: (each) => !taken.has(each) });
}

// Each of these gives the name that a call is to use in place of `name`.

function toRead(name) {
  const place = taken.size ? resolved(name) : undefined;
  return place && isTaken(place) ? shadowOf(place) : name;
}

function toChange(name, { followsLink, withEntries }) {
  const place = followsLink ? resolved(name) : path.join(resolved(path.dirname(name)), path.basename(name));
  const found = attempt(() => lstatSync(place));
  if (isWithin(place, copy)) {
    if (followsLink && found?.isFile() && found.nlink > 1 && place.includes("node_modules")) attempt(() => unshare(place));
    return name;
  }
  const isDevice = /^(\/dev\/|\/proc\/|\\\\\.\\)/.test(place) || found?.isFIFO();
  if (isDevice || isDisposable(place)) return name;
  if (!isTaken(place)) {
    attempt(() => copyIn(place, found, withEntries));
    taken.add(place);
  }
  return toChange(shadowOf(place), { followsLink, withEntries }); // a link in there may lead out again
}

const toWrite = (name) => toChange(name, { followsLink: true, withEntries: true });
const toMove = (name) => toChange(name, { followsLink: false, withEntries: true });
const toRemove = (name) => toChange(name, { followsLink: false, withEntries: false });

function toMake(name) {
  let missing = resolved(name);
  if (!isTaken(missing) && existsSync(missing)) return name;
  while (path.dirname(missing) !== missing && !existsSync(path.dirname(missing))) missing = path.dirname(missing);
  toWrite(missing);
  return toRead(name);
}

function toOpen(name, flags) {
  const writes = typeof flags === "number" ? flags & (O_WRONLY | O_RDWR | O_CREAT) : typeof flags === "string" && /[wa+]/.test(flags);
  return writes ? toWrite(name) : toRead(name);
}

const asItIs = (name) => name;
const READS = ["access", "exists", "lstat", "opendir", "readdir", "readFile", "realpath", "stat", "watch"];
const WRITES = ["appendFile", "chmod", "chown", "mkdtemp", "truncate", "utimes", "writeFile"];
// For each of Node's functions, how its leading arguments are treated.
const CALLS = {
  ...Object.fromEntries(READS.map((name) => [name, [toRead]])),
  ...Object.fromEntries(WRITES.map((name) => [name, [toWrite]])),
  copyFile: [toRead, toWrite],
  cp: [toRead, toWrite],
  link: [toWrite, toMove],
  mkdir: [toMake],
  open: [toOpen],
  rename: [toMove, toMove],
  rm: [toRemove],
  rmdir: [toRemove],
  symlink: [asItIs, toMove],
  unlink: [toRemove],
};

function redirected(args, treatments) {
  if (isBusy) return args;
  isBusy = true;
  try {
    return args.map((each, index) => {
      const isPath = index < treatments.length && (typeof each === "string" || each instanceof URL || Buffer.isBuffer(each));
      return isPath ? treatments[index](each instanceof URL ? fileURLToPath(each) : String(each), args[index + 1]) : each;
    });
  } finally {
    isBusy = false;
  }
}

function redirect(owner, name, treatments) {
  if (!owner?.[name]) return;
  owner[name] = new Proxy(owner[name], {
    apply: (target, self, args) => Reflect.apply(target, self, redirected(args, treatments)),
    construct: (target, args, subclass) => Reflect.construct(target, redirected(args, treatments), subclass),
  });
}

// The programs that the harness starts inherit this file too. They may run what they write, so they are left alone.
if (process.argv.includes("--profile")) {
  for (const [name, treatments] of Object.entries(CALLS)) {
    redirect(fs, name, treatments);
    redirect(fs, `${name}Sync`, treatments);
    redirect(fs.promises, name, treatments);
  }
  redirect(process.getBuiltinModule?.("node:sqlite"), "DatabaseSync", [(name) => (/^(:memory:|file:|$)/.test(name) ? name : toWrite(name))]);
  for (const name of ["spawn", "spawnSync", "execFile", "execFileSync"]) redirect(childProcess, name, [toRead]);
  syncBuiltinESMExports();
}
