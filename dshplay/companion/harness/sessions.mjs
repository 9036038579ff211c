// Stored sessions: loading one, saying what it holds, and prompting a subagent.
import { userMessage } from "./agent.mjs";
import { messageIdsOf, timeOfLast, turnsOf } from "./log.mjs";
import { service } from "./services.mjs";

const READ_WAIT_MS = 60_000;

export function storedSessions(ctx) {
  const loaded = (session) => ctx.get("agents")?.get(session);
  const isArchived = (session) => Boolean(ctx.get("workspaceRegistry")?.archivedSessionIds?.includes(session));
  const isStored = async (session) => Boolean(loaded(session) ?? (await service(ctx, "sessionPersistence").stat(session)));

  /** Through the session controller, because a bare resume would leave out the agent's preset. */
  async function load(session) {
    if (loaded(session)) return loaded(session);
    const { agent, error } = await service(ctx, "sessionController").resolveAgent(session);
    if (error && error.code !== "session/not-found") throw error;
    return agent;
  }

  async function storedEvents(session) {
    const observation = await service(ctx, "sessionQuery").observeSession(session, { signal: AbortSignal.timeout(READ_WAIT_MS) });
    try {
      return [...observation.events];
    } finally {
      observation[Symbol.dispose]?.();
    }
  }

  function goalOf(agent, events) {
    const goal = agent && ctx.get("goals")?.get(agent);
    if (!goal) return null;
    const changedAt = timeOfLast(events.slice(agent.session.inheritedEventCount ?? 0), "goal/change");
    return { ...goal, objective: undefined, inherited: !changedAt, changedAt };
  }

  return {
    isStored,
    exists: async (session) => !isArchived(session) && isStored(session),

    /** Loads the session. A subagent cannot be loaded without waking it, so its parent is loaded instead. */
    async inspect({ session, parent, ids = [] }) {
      if (isArchived(session) || !(await load(parent ?? session))) return { gone: true };
      const agent = loaded(session);
      const events = agent ? agent.session.snapshotEvents() : await storedEvents(session);
      const logged = messageIdsOf(events);
      return {
        running: agent?.status === "running",
        cwd: agent?.session.header.cwd,
        logged: ids.filter((id) => logged.has(id)),
        turns: turnsOf(events),
        lastActive: timeOfLast(events, "user/message", "goal/change"),
        goal: goalOf(agent, events),
      };
    },

    asMessage: userMessage,

    /** Loads and wakes it. Releases after 0.2.1-rc.2 pass over `parentSessionId` and `mode`. */
    async promptSubagent(session, parent, { id, text }) {
      await load(parent);
      const content = [{ type: "text", text }];
      const request = { childSessionId: session, parentSessionId: parent, mode: "continuable", delivery: "queue", requestId: id, content };
      await service(ctx, "subagents").prompt(request, new AbortController().signal);
    },
  };
}
