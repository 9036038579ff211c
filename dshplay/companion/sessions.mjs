// Loading a stored session, saying what it holds, and putting messages into it.

const DELIVER_TO_CHILD = Symbol.for("dsh.subagent.deliverPrompt");

function service(ctx, name) {
  const found = ctx.get(name);
  if (!found) throw new Error(`the harness's ${name} service is not available`);
  return found;
}

/** Through the session controller, because a bare resume would leave out the agent's preset. */
async function load(ctx, session) {
  const live = ctx.get("agents")?.get(session);
  if (live) return live;
  const { agent, error } = await service(ctx, "sessionController").resolveAgent(session);
  if (error && error.code !== "session/not-found") throw error;
  return agent;
}

async function storedEvents(ctx, session) {
  const observation = await service(ctx, "sessionQuery").observeSession(session, { signal: AbortSignal.timeout(60_000) });
  try {
    return [...observation.events];
  } finally {
    observation[Symbol.dispose]?.();
  }
}

/** The last few turns that hold a message, newest last. */
function turnsOf(events) {
  const turns = [];
  for (const { type, data } of events) {
    if (type === "turn/start") turns.push({ turn: data.turn, end: null, byPerson: false, spoken: false });
    else if (type === "user/message" && turns.length) turns.at(-1).spoken = true;
    else if (type === "turn/end" && turns.length) Object.assign(turns.at(-1), { end: data.reason.kind, byPerson: data.reason.reason?.kind === "user" });
  }
  return turns.filter(({ spoken }) => spoken).slice(-100);
}

const loggedIds = (events) => events.filter(({ type }) => type === "user/message").map(({ data }) => data.id);

const isArchived = (ctx, session) => Boolean(ctx.get("workspaceRegistry")?.archivedSessionIds?.includes(session));

/** Without loading it. */
export async function exists(ctx, session) {
  return !isArchived(ctx, session) && Boolean(ctx.get("agents")?.get(session) ?? (await service(ctx, "sessionPersistence").stat(session)));
}

export async function inspect(ctx, { session, parent, ids = [] }) {
  if (isArchived(ctx, session)) return { gone: true };
  const agent = parent ? ctx.get("agents")?.get(session) : await load(ctx, session);
  if (parent ? !(await load(ctx, parent)) : !agent) return { gone: true };
  const events = agent ? agent.session.snapshotEvents() : await storedEvents(ctx, session);
  const logged = new Set(loggedIds(events));
  const goal = agent && ctx.get("goals")?.get(agent);
  const change = events.slice(agent?.session.inheritedEventCount ?? 0).findLast(({ type }) => type === "goal/change");
  return {
    running: agent?.status === "running",
    cwd: agent?.session.header.cwd,
    logged: ids.filter((id) => logged.has(id)),
    turns: turnsOf(events),
    lastActive: (events.findLast(({ type }) => type === "user/message" || type === "goal/change")?.time ?? 0) / 1000,
    goal: goal ? { ...goal, objective: undefined, inherited: !change, changedAt: (change?.time ?? 0) / 1000 } : null,
  };
}

/** Each goes in after the one before it, and all before what has been queued since. What is there already stays. */
function enqueue({ inbox }, items) {
  const next = { "next-turn": 0, "next-step": 0 };
  for (const { target, message } of items) {
    const lists = { "next-turn": inbox.nextTurn, "next-step": inbox.nextStep };
    const held = Object.keys(lists).find((name) => lists[name].some(({ id }) => id === message.id));
    if (held) next[held] = lists[held].findIndex(({ id }) => id === message.id) + 1;
    else inbox.splice(target, next[target]++, 0, [message]);
  }
}

// Only sending wakes an agent, so the last message is sent again.
function wakeUp(agent) {
  const [prompt, steering] = [agent.inbox.nextTurn.at(-1), agent.inbox.nextStep.at(-1)];
  if (agent.status === "running" || !(prompt ?? steering)) return;
  agent.inbox.remove((prompt ?? steering).id);
  if (prompt) agent.followup(prompt);
  else agent.steer(steering);
}

export async function deliver(ctx, work, { session, parent, note, queue, withdraw, wake, rearm, strikes, consume }) {
  // The standard kind of message: other kinds have kept sessions from loading after an upgrade.
  const message = note && { id: note.id, role: "user", content: [{ type: "text", text: note.text }], source: { kind: "user", rpcId: note.id } };
  if (parent && message) {
    const signal = new AbortController().signal;
    await service(ctx, "subagents")[DELIVER_TO_CHILD](await load(ctx, parent), session, message.content, message.source, signal, "queue");
  }
  const agent = service(ctx, "agents").get(session);
  if (!agent) throw new Error("the session is not loaded");
  // From here to the end nothing else can run, so the handoff is replaced by the live record in one step.
  for (const id of withdraw) agent.inbox.remove(id);
  const activity = work.of(agent);
  // After a crash the harness has kept its own queue, and a new prompt may have set that going since the keeper looked.
  const taken = new Set([...loggedIds(agent.session.snapshotEvents()), ...activity.claimed.map(({ id }) => id)]);
  const items = message && !parent ? [{ target: "next-turn", message }, ...queue] : queue;
  enqueue(agent, items.filter((item) => !taken.has(item.message.id)));
  if (wake && !activity.isAboutToWake) wakeUp(agent);
  activity.strikes = strikes;
  activity.stopped ||= !wake && agent.status !== "running" && queue.length > 0;
  const goal = rearm && service(ctx, "goals").get(agent);
  if (goal && goal.id === rearm.id && goal.revision === rearm.revision && goal.activation !== "armed") {
    ctx.get("goals").resume(agent, { id: goal.id, revision: goal.revision });
  }
  work.touch(activity);
  work.sync();
  work.journal.consume(consume);
  activity.endHold?.();
}
