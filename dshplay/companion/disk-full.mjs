// On a full disk the harness's next checkpoint would end the turn in an error and disarm its goal. The session is
// still whole in memory, so the checkpoint is made to wait for room instead.
import { setTimeout as pause } from "node:timers/promises";

export const RETRY_MS = 200;
const isFull = (error) => /ENOSPC|EDQUOT/.test(`${error?.code} ${error?.message} ${error?.cause?.code}`);

/** Tries `write` until it no longer fails for lack of room. `onWaiting(by)` counts the writes that are waiting. */
export async function whenThereIsRoom(write, onWaiting, isEnding) {
  for (;;) {
    try {
      return await write();
    } catch (error) {
      if (!isFull(error) || isEnding()) throw error;
    }
    onWaiting(1);
    await pause(RETRY_MS);
    onWaiting(-1);
  }
}
