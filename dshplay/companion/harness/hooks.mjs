// The harness's events, and the calls that the companion wraps. No fault in here may reach an agent: the call goes on
// without the companion, and the self-check reports the fault.
import { isWorthKeeping, wrap } from "./agent.mjs";
import { watchOpenings } from "./health-sessions.mjs";
import { runWithKeptJobs } from "./jobs.mjs";
import { meaningOf } from "./log.mjs";
import { watchTools } from "./reach.mjs";
import { forgetFaults, noteHeard } from "./self-check.mjs";
import { patchMethod } from "./services.mjs";
import { watchTerminals } from "./terminals.mjs";

export function hooks(ctx) {
  let onFault = () => {};
  ctx.effect(() => forgetFaults);

  function attempt(event, listener, ...args) {
    try {
      const result = listener(...args);
      if (noteHeard(event, listener)) onFault();
      return result;
    } catch (error) {
      if (noteHeard(event, listener, error)) onFault();
    }
  }
  const listen = (event, listener) => ctx.on(event, (...args) => void attempt(event, listener, ...args));
  /** `prepare(subject)` returns the function that wraps the call, or nothing to leave it alone. */
  const around = (event, prepare, options) => {
    const listener = (subject, next) => {
      const wrapper = attempt(event, prepare, subject);
      return wrapper ? wrapper(next) : next();
    };
    ctx.on(event, listener, options);
  };

  return {
    /** Called when the self-check may have a new answer. */
    onFault: (listener) => void (onFault = listener),

    watchAgents(on) {
      listen("agent/created", ({ agent }) => on.loaded(wrap(ctx, agent)));
      listen("agent/disposed", ({ agent }) => on.unloaded(agent.id));
      listen("agent/status", ({ agent }) => on.statusChanged(agent.id));
      listen("agent/inbox/claimed", ({ agent, message }) => isWorthKeeping(message) && on.claimed(wrap(ctx, agent), message));
      listen("goal/activation-changed", ({ sessionId }) => on.statusChanged(sessionId));
      listen("session/event", (session, event) => on.logged(session.id, meaningOf(event)));
      attempt("internal/service", watchTerminals, ctx);
      attempt("internal/service", watchTools, ctx);
      attempt("internal/service", watchOpenings, ctx);
    },

    /** A title or a compaction has a purpose; a step of a turn has none. */
    aroundModelCall(prepare) {
      around("llm/stream", ({ sessionId, purpose, signal }) => prepare({ session: sessionId, hasPurpose: Boolean(purpose), signal }));
    },

    /** Only the calls that the model made, not those that such a call makes in turn. */
    aroundToolCall(prepare) {
      const describe = (exec) => ({ name: exec.name, callId: exec.callId, command: exec.arguments?.command });
      around("tools/execute", (exec) => exec.agent && !exec.parent && prepare(wrap(ctx, exec.agent), describe(exec)));
    },

    /** Also the calls that a call makes in turn. The harness looks the tool up only afterwards. */
    aroundEveryToolCall(prepare) {
      around("tools/execute", ({ agent, name, signal }) => prepare({ session: agent?.id, name, signal }));
    },

    /** Before a step has chosen the adapter for its model. */
    aroundModelRequest(prepare) {
      around("agent/request", ({ agent, signal }) => prepare({ session: agent?.id, signal }), { prepend: true });
    },

    aroundQuestion(prepare) {
      around("user-questions/request", ({ agent }) => agent && prepare(wrap(ctx, agent)), { prepend: true });
    },

    aroundApproval(prepare) {
      around("approval/request", ({ signal }) => prepare(signal), { prepend: true });
    },

    /** `keptFor(agent)` gives that agent's JobResults. */
    answerForKeptJobs(keptFor) {
      around("tools/execute", (exec) => {
        const kept = exec.agent && exec.name.startsWith("job_") && keptFor(wrap(ctx, exec.agent));
        return kept && ((next) => runWithKeptJobs(exec, next, kept));
      });
    },

    /** `wrapper(session, next)` runs in place of each write of a session to disk. */
    aroundFlush(wrapper) {
      ctx.inject(["sessions"], (inner) => {
        patchMethod(inner, Object.getPrototypeOf(inner.sessions), "flush", (flush) => function (session) {
          return wrapper(session.id, () => flush.call(this, session));
        });
      });
    },
  };
}
