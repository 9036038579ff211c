// The bar above a session's composer that says why its agent stands still.
import { heldReason, Resumable } from "./harness-section.mjs";
import { Icon } from "./icons.mjs";
import { h } from "./react.mjs";
import { pauseReason } from "./situation.mjs";
import { useView } from "./store.mjs";
import { texts } from "./texts.mjs";

const Line = ({ title, text }) =>
  h("p", { className: "dshplay-pause-line", role: "status" }, h(Icon, { name: "pause", tone: "warn" }), h("span", null, h("strong", null, title), " ", text));

export function PauseNote({ sessionId }) {
  const [t, view] = [texts(), useView()];
  const reason = pauseReason(view, sessionId);
  const held = view.harness.held?.find(({ session }) => session === sessionId);
  if (!reason && !held) return null;
  return h("div", { className: "dshplay dshplay-pause" },
    reason ? h(Line, { title: t.paused, text: t.pauses[reason] }) : h(Resumable, { session: sessionId }, h(Line, { title: t.held, text: heldReason(held) })));
}
