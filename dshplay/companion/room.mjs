// On a full disk the harness's next checkpoint would end the turn in an error and disarm its goal. The session is
// still whole in memory, so the checkpoint is made to wait for room instead.
import { setTimeout as pause } from "node:timers/promises";

export const RETRY_MS = 200;
const isFull = (error) => /ENOSPC|EDQUOT/.test(`${error?.code} ${error?.message} ${error?.cause?.code}`);

/** `onWaiting(sessionId, by)` counts the checkpoints that are waiting. */
export function waitForRoom(ctx, onWaiting, isEnding) {
  ctx.inject(["sessions"], (inner) => {
    const store = Object.getPrototypeOf(inner.sessions);
    const { flush } = store;
    inner.effect(() => {
      store.flush = async function (session) {
        for (;;) {
          try {
            return await flush.call(this, session);
          } catch (error) {
            if (!isFull(error) || isEnding()) throw error;
          }
          onWaiting(session.id, 1);
          await pause(RETRY_MS);
          onWaiting(session.id, -1);
        }
      };
      return () => (store.flush = flush);
    });
  });
}
