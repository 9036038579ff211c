// Puts interrupted work back into its session, as the keeper has decided.

export async function deliver({ agents, sessions }, tracker, { session, parent, note, queue, withdraw, wake, rearm, strikes, consume }) {
  if (parent && note) await sessions.promptSubagent(session, parent, note);
  // The journal takes nothing any more, so the handoff is the only record that would outlast this process.
  if (tracker.isFrozen) throw new Error("the harness is ending");
  const agent = agents.get(session);
  if (!agent) throw new Error("the session is not loaded");
  // From here to the end nothing else can run, so the handoff is replaced by the live record in one step.
  for (const id of withdraw) agent.withdraw(id);
  const activity = tracker.of(agent);
  // After a crash the harness has kept its own queue, and a new prompt may have set that going since the keeper looked.
  const taken = new Set([...agent.loggedIds(), ...activity.claimed.map(({ id }) => id)]);
  const items = note && !parent ? [{ target: "next-turn", message: sessions.asMessage(note) }, ...queue] : queue;
  agent.enqueue(items.filter(({ message }) => !taken.has(message.id)));
  if (wake) agent.wake();
  activity.strikes = strikes;
  activity.stopped ||= !wake && !agent.isRunning && queue.length > 0;
  if (rearm) agent.rearm(rearm);
  tracker.touch(activity);
  tracker.sync();
  tracker.journal.consume(consume);
  activity.liftBarrier?.();
}
