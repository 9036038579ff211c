// All that the controls know, in one value that every component can follow.
import { useSyncExternalStore } from "./react.mjs";

const DISMISSED_KEY = "dshplay.dismissed";
const DISMISSED_KEPT = 20;

function readDismissed() {
  try {
    return [...JSON.parse(localStorage.getItem(DISMISSED_KEY))];
  } catch {
    return [];
  }
}

export let view = {
  contact: "connecting", // or "ok", "no-keeper", "signed-out", "none"
  heardAt: 0, // when `harness` and `power` arrived. Countdowns run from it, so the host's clock need not agree with ours
  harness: {}, // the last body of api/launcher/status
  power: {}, // the last body of power-task/state
  cancel: null, // "sending", then "retrying" until the host has it; "late" if the action came first
  restartWasRefused: false, // although the cause has gone since
  lostFiles: [], // the names of attachments that the browser did not keep through a restart
  isSidebarShown: false,
  panel: null, // while it is open: { opener, section }
  dismissed: readDismissed(), // the keys of notices
};

const listeners = new Set();

export function update(changes) {
  view = { ...view, ...changes };
  for (const listener of listeners) listener();
}

function subscribe(listener) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useView = () => useSyncExternalStore(subscribe, () => view);

/** Hides a notice for good, in this browser. */
export function dismiss(key) {
  update({ dismissed: [...view.dismissed, key].slice(-DISMISSED_KEPT) });
  try {
    localStorage.setItem(DISMISSED_KEY, JSON.stringify(view.dismissed));
  } catch {
    // Without storage, it is hidden until the page is loaded again.
  }
}
