// The state's dot and the power icon. All that they do is open the panel.
import { Icon, StateIcon } from "./icons.mjs";
import { h, useEffect, useRef } from "./react.mjs";
import { harnessState, isArmed } from "./situation.mjs";
import { update, useView } from "./store.mjs";
import { texts } from "./texts.mjs";

function Opener({ section, label, children, ...more }) {
  const isOpen = useView().panel?.section === section;
  const onClick = ({ currentTarget: opener }) => update({ panel: isOpen ? null : { opener, section } });
  const named = { title: label, "aria-label": label, "aria-haspopup": "dialog", "aria-expanded": isOpen };
  return h("button", { type: "button", className: `dshplay-opener dshplay-${section}-opener`, onClick, ...named, ...more }, children);
}

function Dot({ isWide }) {
  const [t, state] = [texts(), harnessState(useView(), performance.now())];
  return h(Opener, { section: "harness", label: t.stateLabel(t.states[state]), "data-state": state },
    h(StateIcon, { state }),
    isWide && h("span", null, t.states[state]));
}

function PowerIcon({ isWide }) {
  const [t, { power }] = [texts(), useView()];
  if (!power.defaults) return null;
  const action = isArmed(power) ? power.action : undefined;
  const label = power.state === "failed" ? t.powerFailedLabel : t.powerLabel(action);
  return h(Opener, { section: "power", label, "data-state": power.state },
    h(Icon, { name: "power" }),
    isWide && action && h("span", null, t.actionNouns[action]));
}

/** At the foot of the sidebar, which every screen has. */
export function SidebarOpeners({ wide: isWide }) {
  const element = useRef();
  useEffect(() => {
    const observer = new IntersectionObserver((entries) => update({ isSidebarShown: entries.at(-1).isIntersecting }));
    observer.observe(element.current);
    return () => observer.disconnect();
  }, []);
  return h("div", { ref: element, className: "dshplay dshplay-openers", "data-place": isWide ? "sidebar" : "rail" }, h(Dot, { isWide }), h(PowerIcon, { isWide }));
}

/** In a session's header, for when the sidebar is out of sight. The Desktop application folds it away altogether. */
export function HeaderOpeners() {
  if (useView().isSidebarShown) return null;
  return h("div", { className: "dshplay dshplay-openers", "data-place": "header" }, h(Dot), h(PowerIcon));
}
