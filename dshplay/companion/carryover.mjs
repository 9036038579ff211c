// Where job results and notes of open terminals outlast the process. They are no handoffs: they wake nobody, and
// wait for as long as their session exists.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { listStored, readStored } from "./stored.mjs";

const ORPHAN_KEPT_MS = 30 * 86_400_000;

const rootOf = (stateDir) => path.join(stateDir, "work", "carryover");

/** Ids are other programs' text, so they are not used as file names. */
export const fileNameFor = (id) => createHash("sha256").update(id).digest("hex").slice(0, 20);

export const carryoverOf = (stateDir, session) => path.join(rootOf(stateDir), fileNameFor(session));

/** Only after a month, since a mistaken change can hide every session until it is undone. */
export async function forgetDeletedSessions(stateDir, isStored) {
  const root = rootOf(stateDir);
  for (const name of fs.existsSync(root) ? fs.readdirSync(root) : []) {
    const directory = path.join(root, name);
    if (Date.now() - fs.statSync(directory).mtimeMs < ORPHAN_KEPT_MS) continue;
    const session = listStored(directory).map((file) => readStored(path.join(directory, file))?.session).find(Boolean);
    if (!session || !(await isStored(session))) fs.rmSync(directory, { recursive: true });
  }
}
