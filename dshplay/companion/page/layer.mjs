// The layer above everything else in the page, with the notices at its top and the panel below them.
import { CountdownNotice } from "./countdown-notice.mjs";
import { cancel } from "./host.mjs";
import { Notices } from "./notices.mjs";
import { closePanel, Panel } from "./panel.mjs";
import { createPortal, h, useEffect } from "./react.mjs";
import { canCancel, countdown } from "./situation.mjs";
import { update, useView, view } from "./store.mjs";
import { noteSessions } from "./texts.mjs";

function onKeyDown(event) {
  if (event.key !== "Escape" || event.isComposing) return;
  const isCounting = canCancel(countdown(view, performance.now()));
  if (!isCounting && !view.panel) return;
  // Not for the harness too, where it would close a dialog or stop an agent.
  event.preventDefault();
  event.stopPropagation();
  if (isCounting) cancel();
  closePanel();
}

export function Layer({ useSessions }) {
  noteSessions(useSessions?.((sessions) => sessions.byId));
  const { panel } = useView();
  useEffect(() => {
    window.addEventListener("keydown", onKeyDown, true);
    const language = new MutationObserver(() => update({}));
    language.observe(document.documentElement, { attributeFilter: ["lang"] });
    return () => {
      window.removeEventListener("keydown", onKeyDown, true);
      language.disconnect();
    };
  }, []);
  // The overlay's slot lies below the harness's dialogs.
  const notices = h("div", { className: "dshplay-notices" }, h(CountdownNotice), h(Notices));
  return createPortal(h("div", { className: "dshplay dshplay-layer" }, notices, panel && h(Panel, panel)), document.body);
}
