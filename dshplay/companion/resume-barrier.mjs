// A session whose interrupted work has not been handed back takes new prompts, but starts none: they would overtake it.

const POLL_MS = 100;
const LONGEST_MS = 30_000;

/** Keeps a newly loaded agent from starting a turn until its handoff is delivered, or nobody will deliver it. */
export async function awaitResume(activity, tracker, link) {
  const { agent } = activity;
  const deadline = performance.now() + LONGEST_MS;
  const isDue = () => tracker.journal.hasHandoff(agent.id) && !link.isAbandoned && performance.now() < deadline;
  if (activity.parent || !isDue()) return;
  await agent.suspend(async (signal) => {
    let timer;
    await new Promise((lift) => {
      timer = setInterval(() => isDue() || lift(), POLL_MS).unref();
      signal.addEventListener("abort", lift);
      activity.liftBarrier = lift;
      tracker.touch(activity);
    });
    clearInterval(timer);
    activity.liftBarrier = undefined;
    tracker.touch(activity);
  });
}
