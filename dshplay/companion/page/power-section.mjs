// The panel's part about power: what the arm will really do, and the form that sets it.
import { CancelButton, Missed } from "./countdown-notice.mjs";
import { arm, dismissFailure } from "./host.mjs";
import { endingCause } from "./notices.mjs";
import { Button, Callout, FailureCallout, Note, useOrder } from "./parts.mjs";
import { h, useState } from "./react.mjs";
import { countdown, isArmed } from "./situation.mjs";
import { useView } from "./store.mjs";
import { moment, texts, titleOf, waitText } from "./texts.mjs";

const ACTIONS = ["shutdown", "sleep", "reboot"];
const GRACES = [15, 30, 60, 120, 300];

function Terms({ power, heardAt }) {
  const [t, { action, graceSeconds, sessionId }] = [texts(), power];
  const { hasSeenWork = true, waitsFor, deadline, onlyOnSuccess } = power.terms ?? {};
  const deadlineAt = deadline && moment(Date.now() - (performance.now() - heardAt) + deadline.secondsLeft * 1000);
  return h(Callout, { icon: "power", tone: "busy", title: t.armed(action), role: "status" },
    h("p", null, (hasSeenWork ? t.afterWork : t.afterNextWork)(action, t.span(graceSeconds))),
    deadline && h("p", null, deadline.skips ? t.deadlineSkips(deadlineAt) : t.deadlineActs(action, deadlineAt)),
    h(Note, { text: hasSeenWork && waitsFor && t.nowWaitsFor(waitText(waitsFor)) }),
    h(Note, { text: onlyOnSuccess && t.onlyOnSuccess(sessionId && titleOf(sessionId)) }),
    power.state !== "counting" && h(Missed, { power })); // the countdown says it then
}

function LastArm({ failure, ending }) {
  const [t, order] = [texts(), useOrder(dismissFailure)];
  if (failure) return h(FailureCallout, { title: t.powerFailed(failure.action), failure }, h("div", null, h(Button, { onClick: order.send }, t.dismiss)));
  if (!ending) return null;
  const title = `${t.endings[ending.kind](ending.action)} · ${moment(ending.at)}`;
  const cause = endingCause(ending);
  return cause ? h(Callout, { icon: "info", tone: "warn", title, role: "status" }, h(Note, { text: cause })) : h(Note, { text: title, role: "status" });
}

function ArmForm({ power }) {
  const [t, order, amend] = [texts(), useOrder(arm), isArmed(power)];
  const current = amend ? power : power.defaults;
  // Both fields are fixed at the first edit, so that an arm that ends meanwhile cannot change the action unseen.
  const [edited, setEdited] = useState(null);
  const { action, graceSeconds } = edited ?? current;
  const edit = (change) => setEdited({ action, graceSeconds, ...change });
  const isUnchanged = amend && action === current.action && graceSeconds === current.graceSeconds;
  async function onSubmit(event) {
    event.preventDefault();
    if (!isUnchanged && !order.isSending && (await order.send({ action, graceSeconds, amend }))) setEdited(null);
  }
  const graces = [...new Set([...GRACES, current.graceSeconds, graceSeconds])].sort((a, b) => a - b);
  const segment = (each) =>
    h("label", { key: each }, h("input", { type: "radio", name: "action", checked: each === action, onChange: () => edit({ action: each }) }), t.actions[each]);
  return h("form", { onSubmit },
    order.failure && h(FailureCallout, { title: t.notArmed, failure: order.failure }),
    h("div", { className: "dshplay-segments", role: "radiogroup", "aria-label": t.action }, ACTIONS.map(segment)),
    h("div", { className: "dshplay-row" },
      h("label", { className: "dshplay-field" }, t.grace,
        h("select", { value: graceSeconds, onChange: ({ target }) => edit({ graceSeconds: Number(target.value) }) },
          graces.map((each) => h("option", { key: each, value: each }, t.span(each))))),
      h("div", { className: "dshplay-buttons" },
        amend && h(CancelButton),
        h(Button, { type: "submit", kind: "primary", isUnavailable: isUnchanged || order.isSending }, amend ? t.amend : t.arm))));
}

export function PowerSection() {
  const [t, view] = [texts(), useView()];
  const { power } = view;
  const count = countdown(view, performance.now());
  if (count?.phase === "gone") {
    const { action, isConfirmed } = count;
    return h("section", null, h(Callout, { icon: "power", tone: "quiet", title: t.gone(action, isConfirmed) }, h(Note, { text: t.goneNote(action, isConfirmed) })));
  }
  return h("section", null,
    h("div", { className: "dshplay-lines" },
      h("h2", null, t.power),
      h(Note, { text: !isArmed(power) && (power.running ? t.armNote : t.armNoteWhileIdle) }),
      h(Note, { text: power.next && t.nextScheduled(power.next.action, moment(power.next.at)) })),
    isArmed(power) ? h(Terms, view) : h(LastArm, power),
    h(ArmForm, { power }));
}
