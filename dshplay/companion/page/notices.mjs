// Messages that show on any screen, for what a person must not miss. None of them takes the focus.
import { dismissFailure } from "./host.mjs";
import { Icon } from "./icons.mjs";
import { Button, Explanation, Note } from "./parts.mjs";
import { Fragment, h, useEffect, useRef } from "./react.mjs";
import { canCancel, countdown } from "./situation.mjs";
import { dismiss, update, useView } from "./store.mjs";
import { texts, titleOf } from "./texts.mjs";

/** When it goes, the focus that a person has moved into it returns to where it was. */
export function Notice({ lead, title, button, role = "alert", children, ...more }) {
  const cameFrom = useRef();
  useEffect(() => () => void (document.activeElement === document.body && cameFrom.current?.focus()), []);
  const onFocus = ({ currentTarget, relatedTarget }) => {
    if (!currentTarget.contains(relatedTarget)) cameFrom.current = relatedTarget;
  };
  return h("div", { className: "dshplay-notice", onFocus, ...more },
    lead,
    h("div", { className: "dshplay-lines", role }, h("strong", null, title), children),
    button);
}

export const endingCause = ({ kind, session, turn_end: turnEnd }) => texts().endingCauses[kind]?.(titleOf(session), turnEnd);

export function Notices() {
  const [t, view] = [texts(), useView()];
  const { harness: { lastRestart }, power: { failure, ending }, cancel } = view;
  const notices = [];
  const add = (key, [name, tone], title, content, onClick = () => dismiss(key)) => {
    if (view.dismissed.includes(key)) return;
    notices.push(h(Notice, { key, lead: h(Icon, { name, tone }), title, button: h(Button, { onClick }, t.dismiss) }, content));
  };
  const forgetCancel = () => update({ cancel: null });

  if (cancel === "retrying" && !canCancel(countdown(view, performance.now()))) {
    notices.push(h(Notice, { key: "retrying", lead: h(Icon, { name: "spinner", tone: "warn" }), title: t.cancelNotThrough }, h(Note, { text: t.cancelRetrying })));
  }
  if (cancel === "late" && ending) add("late", ["warning", "bad"], t.cancelLate, h(Note, { text: t.endings[ending.kind](ending.action) }), forgetCancel);
  if (view.lostFiles.length) add("lost", ["warning", "warn"], t.filesLost, h(Note, { text: t.attachAgain(view.lostFiles) }), () => update({ lostFiles: [] }));
  // The open panel says these itself.
  if (!view.panel) {
    if (failure) add("failure", ["warning", "bad"], t.powerFailed(failure.action), h(Explanation, { failure }), () => dismissFailure().catch(() => {}));
    if (lastRestart?.failure) add(`restart ${lastRestart.at}`, ["warning", "bad"], t.notRestarted, h(Explanation, { failure: lastRestart.failure }));
    if (ending && endingCause(ending)) add(`ending ${ending.at}`, ["info", "warn"], t.endings[ending.kind](ending.action), h(Note, { text: endingCause(ending) }));
  }
  return h(Fragment, null, notices);
}
