// A session whose interrupted work has not been handed back takes new prompts, but starts none: they would overtake it.

const POLL_MS = 100;
const LONGEST_MS = 30_000;

export function holdUntilResumed(ctx, work, link) {
  ctx.on("agent/created", ({ agent }) => void hold(work.of(agent)).catch(() => {}));

  async function hold(activity) {
    const { agent } = activity;
    const deadline = performance.now() + LONGEST_MS;
    const isDue = () => work.journal.hasHandoff(agent.id) && !link.isAbandoned && performance.now() < deadline;
    if (activity.parent || !isDue()) return;
    // 0.2 announces an agent from inside a maintenance of its own.
    if (activity.isCompacting) await agent.whenIdle();
    await agent.runMaintenance(async (signal) => {
      const { promise, resolve } = Promise.withResolvers();
      const timer = setInterval(() => isDue() || resolve(), POLL_MS).unref();
      signal.addEventListener("abort", resolve);
      activity.endHold = resolve;
      work.touch(activity);
      await promise;
      clearInterval(timer);
      activity.endHold = undefined;
      work.touch(activity);
    });
  }
}
