// The companion's half in the page: the power button, the countdown ribbon and the restart dot.
window.__ModuleLoader__.load({
  id: "dshplay-companion",
  factory(require) {
    const { createElement: h, useEffect, useRef, useState, useSyncExternalStore } = require("react");
    const POLL_MS = 1000;
    const GRACES = [15, 30, 60, 120, 300];

    const TEXTS = {
      en: {
        power: "Power after the task", action: "Action", grace: "Grace", arm: "Arm", cancel: "Cancel", dismiss: "Dismiss",
        shutdown: "Shut down", sleep: "Sleep", reboot: "Reboot", seconds: "s", minutes: "min",
        armed: "when all work has finished", counting: "when the countdown ends. All work has finished.",
        misses: "This scheduled task would be missed:", failed: "The power action failed", online: "Online. Click to restart gracefully.",
        restarting: "Restarting. Running work finishes first.", offline: "Offline",
      },
      zh: {
        power: "任务完成后的电源操作", action: "操作", grace: "倒计时", arm: "启用", cancel: "取消", dismiss: "关闭",
        shutdown: "关机", sleep: "睡眠", reboot: "重启电脑", seconds: "秒", minutes: "分钟",
        armed: "（所有任务完成后）", counting: "（倒计时结束时）。所有任务已完成。",
        misses: "将错过此定时任务：", failed: "电源操作失败", online: "在线。点击可平滑重启。", restarting: "正在重启，等待进行中的任务完成。", offline: "离线",
      },
    };
    const t = (key) => TEXTS[document.documentElement.lang.startsWith("zh") ? "zh" : "en"][key];

    const STYLE = `
      .dshplay { --lit: var(--dsw-alias-state-business-primary); --amber: var(--dsw-alias-state-warn-primary);
        --bad: var(--dsw-alias-state-error-primary); font-size: 13px; color: var(--dsw-alias-label-primary); }
      .dshplay :is(button, select) { font: inherit; color: inherit; background: none; cursor: pointer; border-radius: 8px;
        border: 1px solid var(--dsw-alias-border-l2); padding: 3px 10px; }
      .dshplay option { background: var(--dsw-alias-bg-layer-1); }
      .dshplay button:hover { background: var(--dsw-alias-interactive-bg-hover); }
      .dshplay :focus-visible { outline: 2px solid var(--lit); outline-offset: 1px; }
      .dshplay .icon { border: 0; padding: 4px; display: inline-flex; color: var(--dsw-alias-label-tertiary); }
      .dshplay-power { display: inline-flex; align-items: center; gap: 8px; white-space: nowrap; }
      .dshplay-power :is(form, label, .details) { display: inline-flex; align-items: center; gap: 6px; }
      .dshplay-power[data-state=armed] .icon { color: var(--lit); }
      .dshplay-power[data-state=counting] .icon { color: var(--amber); }
      .dshplay-power[data-state=failed] .icon, .dshplay [role=alert] { color: var(--bad); }
      .dshplay-power :is([role=alert], [role=note]) { white-space: normal; }
      .dshplay [role=note] { color: var(--amber); }
      .dshplay-power:not(:hover, :focus-within) .details { display: none; }
      .dshplay-ribbon { position: fixed; inset: 18% 0 auto; z-index: 1000; pointer-events: none; padding: 18px 24px;
        display: flex; align-items: center; justify-content: center; gap: 24px; font-size: 16px;
        background: color-mix(in srgb, var(--dsw-alias-bg-layer-1) 92%, transparent); border-block: 2px solid var(--amber); }
      .dshplay-ribbon[data-state=failed] { border-color: var(--bad); }
      .dshplay-ribbon button { pointer-events: auto; padding: 8px 20px; }
      .dshplay-ribbon time { font-size: 56px; line-height: 1; font-weight: 600; font-variant-numeric: tabular-nums; color: var(--amber); }
      .dshplay-dot i { width: 9px; height: 9px; margin: 4px; border-radius: 50%; background: var(--bad); }
      .dshplay-dot[data-state=online] i { background: var(--dsw-alias-state-success-primary); }
      .dshplay-dot[data-state=restarting] i { background: var(--amber); }`;

    let view = { power: { state: "off" }, harness: { state: "online" }, endsAt: null };
    let bootId;
    const listeners = new Set();
    const publish = (changes) => {
      view = { ...view, ...changes };
      for (const listener of listeners) listener();
    };
    const subscribe = (listener) => (listeners.add(listener), () => listeners.delete(listener));
    const useView = () => useSyncExternalStore(subscribe, () => view);

    async function call(path, body) {
      const options = body && { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
      const response = await fetch(new URL(path, document.baseURI), { signal: AbortSignal.timeout(30_000), ...options });
      const answer = await response.json();
      if (!response.ok) throw new Error(answer.error);
      return answer;
    }

    // By this browser's clock, which need not agree with the host's.
    const showPower = (power) => publish({ power, endsAt: power.secondsLeft == null ? null : performance.now() + power.secondsLeft * 1000 });
    const cancel = () => call("power-task/cancel", {}).then(showPower, () => {});

    async function poll() {
      try {
        const { token } = await call("__dsh_health");
        // Once: the page that loads next starts from the new id.
        if ((bootId ??= token) !== token) return location.reload();
        const [harness, power] = await Promise.all([call("api/launcher/status"), call("power-task/state")]);
        publish({ harness });
        showPower(power);
      } catch {
        publish({ harness: { state: view.harness.state === "restarting" && Date.now() - view.seenAt < 90_000 ? "restarting" : "offline" } });
        return setTimeout(poll, POLL_MS);
      }
      view.seenAt = Date.now();
      setTimeout(poll, POLL_MS);
    }

    function TimeLeft() {
      const { endsAt } = useView();
      const [, tick] = useState();
      useEffect(() => {
        const timer = setInterval(() => tick({}), 200);
        return () => clearInterval(timer);
      }, []);
      const left = Math.max(0, Math.ceil((endsAt - performance.now()) / 1000));
      return h("time", { role: "timer" }, `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`);
    }

    const span = (seconds) => (seconds % 60 ? `${seconds} ${t("seconds")}` : `${seconds / 60} ${t("minutes")}`);
    const choice = (name, value, options, more) =>
      h("label", null, t(name), h("select", { name, defaultValue: value, ...more }, options.map(([each, text]) => h("option", { key: each, value: each }, text))));

    function ArmForm({ defaults, sessionId, close }) {
      const [error, setError] = useState();
      const submit = (event) => {
        event.preventDefault();
        const form = new FormData(event.target);
        const request = { sessionId, action: form.get("action"), graceSeconds: Number(form.get("grace")) };
        call("power-task/arm", request).then((power) => (showPower(power), close()), (failure) => setError(failure.message));
      };
      const graces = [...new Set([...GRACES, defaults.graceSeconds])].sort((a, b) => a - b);
      return h("form", { onSubmit: submit, onKeyDown: (event) => event.key === "Escape" && close() },
        choice("action", defaults.action, ["shutdown", "sleep", "reboot"].map((each) => [each, t(each)]), { autoFocus: true }),
        choice("grace", defaults.graceSeconds, graces.map((each) => [each, span(each)])),
        h("button", { type: "submit" }, t("arm")),
        error && h("span", { role: "alert" }, error));
    }

    function Missed() {
      const [task] = useView().power.misses ?? [];
      return task ? h("span", { role: "note" }, `${t("misses")} ${task.title} (${new Date(task.at).toLocaleString()})`) : null;
    }

    function PowerButton({ sessionId }) {
      const { power } = useView();
      const [open, setOpen] = useState(false);
      const button = useRef();
      if (!power.defaults) return null;
      const isSet = power.state === "armed" || power.state === "counting";
      const close = () => (setOpen(false), button.current?.focus());
      const icon = h("svg", { width: 16, height: 16, viewBox: "0 0 16 16", fill: "none", stroke: "currentColor", strokeWidth: 1.5, strokeLinecap: "round" },
        h("path", { d: "M8 1.5v6M4.6 3.8a5.5 5.5 0 1 0 6.8 0" }));
      return h("div", { className: "dshplay dshplay-power", "data-state": power.state },
        h("button", { type: "button", ref: button, className: "icon", title: t("power"), "aria-label": t("power"), "aria-expanded": open, onClick: () => setOpen(!open) }, icon),
        open && h(ArmForm, { defaults: power.defaults, sessionId, close }),
        isSet && h(Missed),
        isSet && !open && h("span", { className: "details" },
          t(power.action), " ", power.state === "counting" ? h(TimeLeft) : t("armed"),
          h("button", { type: "button", onClick: cancel }, t("cancel"))));
    }

    function Ribbon() {
      const { power } = useView();
      const failed = power.state === "failed";
      if (!failed && power.state !== "counting") return null;
      return h("div", { className: "dshplay dshplay-ribbon", "data-state": power.state },
        !failed && h(TimeLeft),
        failed ? h("span", { role: "alert" }, `${t("failed")}: ${power.detail}`) : h("span", { role: "status" }, `${t(power.action)} ${t("counting")}`),
        h("button", { type: "button", onClick: cancel }, t(failed ? "dismiss" : "cancel")));
    }

    function RestartDot() {
      const { harness } = useView();
      const label = [t(harness.state), ...(harness.waitingFor ?? []), harness.state === "online" && harness.error].filter(Boolean).join("\n");
      const restart = () => harness.state === "online" && call("api/launcher/restart", {}).then((now) => publish({ harness: now }), () => {});
      return h("span", { className: "dshplay dshplay-dot", "data-state": harness.state },
        h("button", { type: "button", className: "icon", title: label, "aria-label": label, onClick: restart }, h("i")));
    }

    return {
      inject: ["slots"],
      apply(ctx) {
        document.head.append(Object.assign(document.createElement("style"), { textContent: STYLE }));
        const places = { "conversation.composer.dock": PowerButton, "shell.overlay": Ribbon, "conversation.session.header.actions": RestartDot };
        for (const [name, component] of Object.entries(places)) {
          ctx.slots.inject(name, () => ctx.slots.register({ name, id: "dshplay", order: 100 }, component));
        }
        poll();
      },
    };
  },
});
