// The panel's part about the harness: its state, what it waits for, held work, and what last happened to it.
import { restart, resume } from "./host.mjs";
import { StateIcon } from "./icons.mjs";
import { code } from "./markup.mjs";
import { Button, Callout, FailureCallout, Note, rich, useOrder } from "./parts.mjs";
import { Fragment, h } from "./react.mjs";
import { harnessState } from "./situation.mjs";
import { useView } from "./store.mjs";
import { moment, texts, titleOf, waitText } from "./texts.mjs";

const WAITS_SHOWN = 4;

function Waits({ waits = [] }) {
  if (!waits.length) return null;
  const [t, more] = [texts(), waits.length - WAITS_SHOWN];
  const lines = [...waits.slice(0, WAITS_SHOWN).map(waitText), ...(more > 0 ? [t.andMore(more)] : [])];
  return h(Callout, { icon: "pause", tone: "quiet", title: t.waitingFor }, h("ul", null, lines.map((line, index) => h("li", { key: index }, rich(line)))));
}

export const heldReason = ({ reason }) => texts().heldFor[reason] ?? texts().heldFor.other;

/** A row with a Resume button. `children` say what it is about. */
export function Resumable({ session, children }) {
  const [t, order] = [texts(), useOrder(resume)];
  const button = h(Button, { "aria-label": t.resumeLabel(titleOf(session)), isUnavailable: order.isSending, onClick: () => order.send(session) }, t.resume);
  return h(Fragment, null, h("div", { className: "dshplay-row" }, children, button), order.failure && h(FailureCallout, { failure: order.failure }));
}

function HeldWork({ held = [] }) {
  if (!held.length) return null;
  const row = (work) =>
    h(Resumable, { key: work.session, session: work.session },
      h("div", { className: "dshplay-lines" }, h("span", { className: "dshplay-title" }, titleOf(work.session)), h(Note, { text: heldReason(work) })));
  return h("section", null, h("h2", null, texts().heldWork), held.map(row));
}

function Past({ lastChange: change, lastRestart, postponed }) {
  const t = texts();
  const facts = [
    change && [t.lastChange, t.changes[change.outcome](change.way), [moment(change.at), change.playbook && code(change.playbook)].filter(Boolean).join(" · ")],
    postponed && [t.keptForLater, postponed.error ? t.postponedFailed : t.postponed, moment(postponed.at)],
    lastRestart && !lastRestart.failure && [t.lastRestart, moment(lastRestart.at)],
  ].filter(Boolean);
  const fact = ([name, text, note]) => h(Fragment, { key: name }, h("dt", null, name), h("dd", null, rich(text), h(Note, { text: note })));
  return facts.length ? h("dl", null, facts.map(fact)) : null;
}

export function HarnessSection() {
  const [t, view, order] = [texts(), useView(), useOrder(restart)];
  const state = harnessState(view, performance.now());
  // Out of contact, only the past is still known to be true.
  const now = view.contact === "ok" ? view.harness : {};
  const isSteady = now.state === "online" && !now.busyWith;
  const failure = isSteady && now.lastRestart?.failure;
  return h(Fragment, null,
    h("section", null,
      h("div", { className: "dshplay-lines", role: "status" },
        h("h2", { className: "dshplay-state" }, h(StateIcon, { state }), t.states[state]),
        h(Note, { text: t.stateNotes[state] })),
      now.faults?.map((fault) => h(FailureCallout, { key: `${fault.kind} ${fault.subject}`, failure: fault })),
      (order.failure || failure) && h(FailureCallout, { title: state !== "not-restarted" && t.notRestarted, failure: order.failure || failure }),
      isSteady && view.restartWasRefused && h(Callout, { icon: "info", tone: "quiet" }, t.restartCanBeRetried),
      now.needsRestartByHand && h(Callout, { icon: "info", tone: "warn" }, t.needsRestartByHand),
      h(Waits, now),
      h(Past, view.harness),
      h(Button, { isUnavailable: !isSteady || order.isSending, onClick: order.send }, t.restart)),
    h(HeldWork, now));
}
