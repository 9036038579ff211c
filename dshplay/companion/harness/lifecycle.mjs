// The start and the end of the process, and reloads of its rows.

const FIBER_STATES = { 1: "loading", 2: "active", 5: "unloading" };
const ENDINGS = ["SIGTERM", "SIGINT", "uncaughtExceptionMonitor"];

/** `tree` is the loader's tree of the profile's rows. */
export function lifecycle(ctx, tree) {
  return {
    onReady: (listener) => void ctx.inject(["appReady"], (inner) => void inner.effect(() => inner.appReady.onReady(listener))),

    /** The companion itself is being unloaded. */
    onDispose: (listener) => void ctx.effect(() => listener),

    /** The process is about to end. The listener still sees running agents, full inboxes and armed goals. */
    onEnding(listener) {
      ctx.effect(() => {
        for (const event of ENDINGS) process.prependListener(event, listener);
        return () => ENDINGS.forEach((event) => process.off(event, listener));
      });
    },

    /** `instance` tells a row's old plugin from the one that replaces it. */
    onRowChange(listener) {
      const onStatus = (fiber) => {
        const isRow = fiber.entry && fiber.entry.parent.tree === tree && fiber.parent?.fiber.entry !== fiber.entry;
        if (!isRow) return;
        listener({ row: fiber.entry.options.id, instance: fiber, state: FIBER_STATES[fiber.state], isSwitchedOff: fiber.uid === null });
      };
      ctx.on("internal/status", onStatus, { global: true });
    },

    // Windows has no signal that lets the harness write its sessions out.
    terminate: () => void setImmediate(() => process.emit("SIGTERM")),
    canRestart: () => Boolean(ctx.get("desktopActions")?.requestRestart),
    requestRestart: () => ctx.get("desktopActions").requestRestart(),
  };
}
