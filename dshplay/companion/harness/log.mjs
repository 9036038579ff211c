// Reading a session's log of events.

const TURNS_REPORTED = 100;

const isStopByPerson = (reason) => reason.kind === "aborted" && reason.reason?.kind === "user";

/** What an event means to the companion. */
export function meaningOf({ type, data }) {
  switch (type) {
    case "turn/start":
      return { kind: "turnStarted", turn: data.turn };
    case "turn/end": {
      const { turn, reason } = data;
      return { kind: "turnEnded", turn, how: reason.kind, byPerson: isStopByPerson(reason), error: reason.error?.message };
    }
    case "step/end":
      return { kind: "stepEnded" };
    case "approval/asked":
      return { kind: "approvalAsked", id: data.id, callId: data.callId, tool: data.toolName };
    case "approval/decided":
      return { kind: "approvalDecided", id: data.id };
    case "tool-workflow/agent-start":
      // Releases name the child's id differently.
      return { kind: "workflowChildStarted", candidates: Object.values(data) };
    default:
      return { kind: "other" };
  }
}

/** The log holds a call's arguments as the model wrote them, which need not be JSON. */
function commandOf(text) {
  try {
    return JSON.parse(text).command;
  } catch {
    return undefined;
  }
}

/** What has happened in the last turn, and the tool calls of its last step. */
export function lastTurnOf(events) {
  const turn = events.slice(events.findLastIndex(({ type }) => type === "turn/start"));
  const step = turn.slice(turn.findLastIndex(({ type }) => type.startsWith("step/")));
  const calls = step.filter(({ type }) => type === "tool/call");
  const describe = ({ data }) => ({ name: data.name, callId: data.callId, command: commandOf(data.arguments) });
  return { events: turn.map(meaningOf), calls: calls.map(describe) };
}

/** The last few turns that hold a message, newest last. */
export function turnsOf(events) {
  const turns = [];
  for (const { type, data } of events) {
    if (type === "turn/start") turns.push({ turn: data.turn, end: null, byPerson: false, spoken: false });
    if (!turns.length) continue;
    if (type === "user/message") turns.at(-1).spoken = true;
    if (type === "turn/end") Object.assign(turns.at(-1), { end: data.reason.kind, byPerson: isStopByPerson(data.reason) });
  }
  return turns.filter(({ spoken }) => spoken).slice(-TURNS_REPORTED);
}

export const messageIdsOf = (events) => new Set(events.filter(({ type }) => type === "user/message").map(({ data }) => data.id));

/** When the last event of one of these types was logged, in seconds. Zero if there is none. */
export const timeOfLast = (events, ...types) => (events.findLast(({ type }) => types.includes(type))?.time ?? 0) / 1000;
