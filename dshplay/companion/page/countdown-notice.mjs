// The notice that counts down to a power action, and then says what became of it.
import { cancel } from "./host.mjs";
import { Icon } from "./icons.mjs";
import { Notice } from "./notices.mjs";
import { Button, Note } from "./parts.mjs";
import { h, useEffect, useState } from "./react.mjs";
import { canCancel, countdown, isArmed, isCancelling } from "./situation.mjs";
import { dismiss, useView } from "./store.mjs";
import { moment, texts, waitText } from "./texts.mjs";

const TICK_MS = 200;

function useTicks(isRunning) {
  const [, tick] = useState();
  useEffect(() => {
    const timer = isRunning && setInterval(() => tick({}), TICK_MS);
    return () => clearInterval(timer);
  }, [isRunning]);
}

function Clock({ seconds }) {
  const left = Math.ceil(seconds);
  return h("span", { className: "dshplay-clock", role: "timer" }, `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`);
}

export function CancelButton({ kind, children }) {
  const [t, isUnderWay] = [texts(), isCancelling(useView())];
  return h(Button, { kind, onClick: cancel, isUnavailable: isUnderWay }, isUnderWay ? t.cancelling : t.cancel, !isUnderWay && children);
}

export function Missed({ power }) {
  const [task] = power.misses ?? [];
  return h(Note, { text: task && texts().misses(task.title, moment(task.at)) });
}

function reason(view, { phase, isDeadline }) {
  const [t, [wait]] = [texts(), view.harness.waits ?? []];
  if (view.cancel === "retrying") return t.cancelRetrying;
  if (view.contact === "no-keeper") return t.stalled;
  if (view.contact !== "ok") return t.outOfContact;
  if (phase === "draining") return wait ? t.nowWaitsFor(waitText(wait)) : t.draining;
  return isDeadline ? t.deadlineIsNear : t.workHasFinished;
}

export function CountdownNotice() {
  const [t, view] = [texts(), useView()];
  useTicks(isArmed(view.power));
  const count = countdown(view, performance.now());
  if (!count) return null;
  const { phase, action, isConfirmed } = count;
  const shared = { "data-phase": phase, lead: h(Icon, { name: "spinner", tone: "warn" }) };
  if (canCancel(count)) {
    const button = h(CancelButton, { kind: "primary" }, h("kbd", { "aria-hidden": true }, "Esc"));
    const lead = phase === "counting" ? h(Clock, count) : shared.lead;
    return h(Notice, { ...shared, lead, title: t.about[action], button }, h(Note, { text: reason(view, count) }), h(Missed, view));
  }
  if (phase === "acting") return h(Notice, { ...shared, title: t.acting[action] }, h(Note, { text: t.actingNote }));
  const key = `gone ${view.heardAt}`;
  if (view.dismissed.includes(key)) return null;
  const button = h(Button, { onClick: () => dismiss(key) }, t.dismiss);
  const lead = h(Icon, { name: "power", tone: "quiet" });
  return h(Notice, { ...shared, lead, title: t.gone(action, isConfirmed), button }, h(Note, { text: t.goneNote(action, isConfirmed) }));
}
