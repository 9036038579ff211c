// Reading and writing dshplay's own files; see system/disk.py and system/spares.py.
import fs from "node:fs";
import path from "node:path";
import { crc32 } from "node:zlib";

const FORMAT = 1;
const SPARE = ".spare"; // a second copy, for when the first is damaged

// Windows refuses to replace or remove a file while the keeper or a scanner has it open.
function patiently(operation, ...args) {
  for (let left = process.platform === "win32" ? 50 : 0; ; left--) {
    try {
      return operation(...args);
    } catch (error) {
      if (!left || !["EPERM", "EBUSY", "EACCES"].includes(error.code)) throw error;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
    }
  }
}

export function makeDirectory(directory) {
  fs.mkdirSync(directory, { recursive: true, mode: 0o700 });
}

/** The names of the stored files in a directory, which need not exist. */
export function listStored(directory) {
  return fs.existsSync(directory) ? fs.readdirSync(directory).filter((name) => name.endsWith(".json")) : [];
}

const checksumOf = (bytes) => crc32(bytes).toString(16).padStart(8, "0");

function isVerified(bytes) {
  const start = bytes.lastIndexOf('"checksum"');
  const ending = /^"checksum": ?"([0-9a-f]{8})"\s*}\s*$/.exec(bytes.subarray(Math.max(start, 0)));
  return ending?.[1] === checksumOf(bytes.subarray(0, start));
}

function readCopy(file) {
  try {
    const bytes = fs.readFileSync(file);
    const { checksum, ...value } = JSON.parse(bytes);
    return { bytes, value, hasChecksum: checksum !== undefined };
  } catch {
    return undefined;
  }
}

/** Undefined if it is missing, or damaged along with its spare. */
export function readStored(file) {
  if (!fs.existsSync(file)) return undefined;
  const [first, spare] = [readCopy(file), readCopy(file + SPARE)];
  const copies = [first, spare].filter(Boolean);
  const verified = copies.find(({ bytes }) => isVerified(bytes));
  // dshplay 0.2.1 writes no checksum, and keeps the old one when it rewrites a file.
  const isUndisputed = first && (spare ? first.bytes.equals(spare.bytes) : !fs.existsSync(file + SPARE));
  return (verified ?? (isUndisputed ? first : copies.find(({ hasChecksum }) => !hasChecksum)))?.value;
}

/** Synchronous, so that a prompt is on disk before it is acknowledged. */
export function writeStored(file, value) {
  const content = `${JSON.stringify({ format: FORMAT, ...value }).slice(0, -1)},`;
  const text = `${content}"checksum":"${checksumOf(content)}"}`;
  const temporary = path.join(path.dirname(file), "next.tmp");
  makeDirectory(path.dirname(file)); // someone may have deleted it
  fs.writeFileSync(temporary, text, { mode: 0o600, flush: true });
  patiently(fs.renameSync, temporary, file);
  fs.writeFileSync(file + SPARE, text, { mode: 0o600 });
}

export function moveStored(from, to) {
  makeDirectory(path.dirname(to));
  for (const suffix of [SPARE, ""]) if (fs.existsSync(from + suffix)) patiently(fs.renameSync, from + suffix, to + suffix);
}

export function removeStored(file) {
  for (const each of [file, file + SPARE]) patiently(fs.rmSync, each, { force: true });
}
