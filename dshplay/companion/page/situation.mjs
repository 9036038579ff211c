// What the store's value means for a person. Pure functions of that value and the time.

// A harness that was restarting is silent for a while, which is not yet an outage.
const BOOT_MS = 90_000;

export const isArmed = ({ state }) => state === "armed" || state === "counting";
export const isCancelling = ({ cancel }) => cancel === "sending" || cancel === "retrying";

/** The harness's state in one word. */
export function harnessState({ contact, heardAt, harness }, now) {
  if (contact === "none") return harness.state === "restarting" && now - heardAt < BOOT_MS ? "restarting" : "offline";
  if (contact !== "ok") return contact;
  if (harness.state !== "online") return harness.state;
  if (harness.busyWith === "change") return "changing";
  if (harness.faults?.length) return "degraded";
  if (harness.lastRestart?.failure) return "not-restarted";
  return harness.held?.length ? "held" : "online";
}

/** The seconds until the arm acts, and whether its deadline decides that. Null while no countdown is due. */
function timeLeft({ power, heardAt }, now) {
  const elapsed = (now - heardAt) / 1000;
  const { deadline } = power.terms ?? {};
  const toGraceEnd = (power.secondsLeft ?? Infinity) - elapsed;
  const toDeadline = deadline && !deadline.skips ? deadline.secondsLeft - elapsed : Infinity;
  if (toDeadline < toGraceEnd && (toGraceEnd < Infinity || toDeadline <= deadline.warnsFor)) return { seconds: toDeadline, isDeadline: true };
  return toGraceEnd < Infinity ? { seconds: toGraceEnd, isDeadline: false } : null;
}

/**
 * How close the power action is, or null if it is not close. The phases are "counting"; "draining", the last in which
 * it can be cancelled; "acting"; "gone", for a host that has fallen silent since; and "stalled", without a keeper.
 */
export function countdown(view, now) {
  const { power, contact } = view;
  if (!isArmed(power)) {
    const isActing = power.isActing && power.ending?.kind === "carried-out";
    return isActing ? { phase: contact === "none" ? "gone" : "acting", action: power.ending.action, isConfirmed: true } : null;
  }
  const left = timeLeft(view, now);
  if (!left && !power.isDraining) return null;
  if (left?.seconds > 0 && !power.isDraining) return { phase: "counting", action: power.action, ...left };
  return { phase: { none: "gone", "no-keeper": "stalled" }[contact] ?? "draining", action: power.action };
}

export const canCancel = (count) => ["counting", "draining", "stalled"].includes(count?.phase);

/** Why a session's agent stands still, or undefined if it does not. */
export function pauseReason({ contact, harness }, session) {
  if (contact !== "ok") return undefined;
  if (harness.withoutRoom?.includes(session)) return "disk";
  return harness.paused?.includes(session) ? (harness.busyWith ?? undefined) : undefined;
}
