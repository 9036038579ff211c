// Talks to the host: follows its state, and sends it what the person asks for.
import { isCancelling } from "./situation.mjs";
import { update, view } from "./store.mjs";

const POLL_MS = 1000;
const CANCEL_RETRY_MS = 300;
// A machine that has gone to sleep refuses nothing. It is only silent.
const SILENCE_MS = 5000;
const ORDER_MS = 60_000;
const CONTACT_BY_STATUS = { 401: "signed-out", 403: "signed-out", 503: "no-keeper" };

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
let ordersAnswered = 0;
let firstBoot;

/** Throws an error that has the `failure` to show, and the `contact` that it implies. */
async function call(path, body, patience = SILENCE_MS) {
  const sent = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  let response, answer;
  try {
    response = await fetch(new URL(path, document.baseURI), { signal: AbortSignal.timeout(patience), ...sent });
    answer = await response.json();
  } catch {
    // Such as a proxy's own error page.
  }
  if (answer && response.ok) {
    if (body) ordersAnswered += 1;
    return answer;
  }
  const isProxy = !answer && response?.status === 503;
  const contact = (!isProxy && CONTACT_BY_STATUS[response?.status]) || "none";
  const failure = answer?.failure ?? (response?.status === 400 ? { message: answer?.error } : { kind: `contact-${contact}` });
  throw Object.assign(new Error(`${path} failed`), { contact, failure });
}

function hearPower(power) {
  update({ power, heardAt: performance.now(), contact: "ok" });
}

function hearHarness(harness) {
  const causeHasGone = view.harness.lastRestart?.failure && !harness.lastRestart && harness.bootId === view.harness.bootId;
  update({ harness, restartWasRefused: Boolean(causeHasGone || (view.restartWasRefused && !harness.lastRestart)) });
}

async function refresh() {
  const before = ordersAnswered;
  const [harness, power] = await Promise.all([call("api/launcher/status"), call("power-task/state")]);
  if (before !== ordersAnswered) return; // that order's answer is newer
  hearHarness(harness);
  hearPower(power);
}

/** Whether the harness has restarted since this page was loaded. */
async function hasRestarted() {
  const { token } = await call("__dsh_health");
  firstBoot ??= token;
  return token !== firstBoot;
}

/** Polls, and loads the page again after a restart: the harness's own hot reload can leave it blank. */
export async function follow(drafts) {
  for (;;) {
    try {
      if (!(await hasRestarted())) {
        drafts.forgetReleased();
      } else if (!isCancelling(view)) {
        await drafts.store();
        return location.reload();
      }
      await refresh();
    } catch (error) {
      update({ contact: error.contact ?? "none" });
    }
    await pause(POLL_MS);
  }
}

export const restart = async () => hearHarness(await call("api/launcher/restart", {}, ORDER_MS));
export const resume = async (sessionId) => hearHarness(await call("api/launcher/resume", { sessionId }, ORDER_MS));
export const dismissFailure = async () => hearPower(await call("power-task/cancel", {}));

/** With `amend`, changes the arm that is set, and keeps its other terms. */
export async function arm({ action, graceSeconds, amend }) {
  update({ cancel: null });
  hearPower(await call("power-task/arm", { action, graceSeconds, amend }, ORDER_MS));
}

/** Sends the cancel again and again, until the host has it or the person arms anew. */
export async function cancel() {
  if (isCancelling(view)) return;
  update({ cancel: "sending" });
  while (isCancelling(view)) {
    try {
      const power = await call("power-task/cancel", { ifArmed: true }, SILENCE_MS / 2);
      hearPower(power);
      return update({ cancel: power.ending?.kind === "carried-out" ? "late" : null });
    } catch {
      if (view.cancel) update({ cancel: "retrying" });
      await pause(CANCEL_RETRY_MS);
    }
  }
}
