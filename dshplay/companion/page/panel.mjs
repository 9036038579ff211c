// The panel's frame: where it stands, how it closes, and where the focus goes.
import { HarnessSection } from "./harness-section.mjs";
import { Icon } from "./icons.mjs";
import { PowerSection } from "./power-section.mjs";
import { h, useEffect, useRef, useState } from "./react.mjs";
import { update, useView, view } from "./store.mjs";
import { texts } from "./texts.mjs";

export function closePanel() {
  view.panel?.opener.focus();
  update({ panel: null });
}

/** Above or below the openers and never over them, so that a second tap cannot land on one of its buttons. */
function placeBy(opener) {
  const { top, bottom, left } = opener.closest(".dshplay-openers").getBoundingClientRect();
  const margins = top > innerHeight / 2 ? { marginTop: "auto", marginBottom: innerHeight - top } : { marginTop: bottom };
  return { "--dshplay-left": `${left}px`, ...margins };
}

function usePlace(opener) {
  const [place, setPlace] = useState(() => placeBy(opener));
  useEffect(() => {
    const follow = () => (opener.isConnected ? setPlace(placeBy(opener)) : update({ panel: null }));
    const observer = new ResizeObserver(follow);
    for (const each of [document.documentElement, opener.parentElement]) observer.observe(each);
    return () => observer.disconnect();
  }, [opener]);
  return place;
}

function useCloseFromOutside() {
  useEffect(() => {
    const close = ({ target }) => target.closest?.(".dshplay-layer, .dshplay-openers") || update({ panel: null });
    const events = ["pointerdown", "focusin"];
    for (const name of events) document.addEventListener(name, close, true);
    return () => events.forEach((name) => document.removeEventListener(name, close, true));
  }, []);
}

export function Panel({ opener, section }) {
  const [t, element] = [texts(), useRef()];
  const { power } = useView();
  useCloseFromOutside();
  useEffect(() => {
    const first = section === "power" && element.current.querySelector("input:checked");
    (first || element.current).focus();
  }, [section]);
  // The button that had the focus may have gone, such as Cancel.
  useEffect(() => void (document.activeElement === document.body && document.hasFocus() && element.current.focus({ preventScroll: true })));
  return h("div", { ref: element, className: "dshplay-panel", role: "dialog", "aria-label": t.panel, tabIndex: -1, style: usePlace(opener) },
    h("button", { type: "button", className: "dshplay-close", "aria-label": t.close, onClick: closePanel }, h(Icon, { name: "close" })),
    h("div", { className: "dshplay-sections", "data-section": section }, h("div", null, h(HarnessSection), power.defaults && h(PowerSection))));
}
