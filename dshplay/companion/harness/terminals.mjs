// Persistent shells and terminals: an agent's own, and those that a person has opened on its page.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { instancesOf, patchService } from "./services.mjs";

const TAIL_LINES = 40;
const TAIL_CHARACTERS = 4000;
// The processes that a terminal had before its first command: the shell, and the sandbox around it.
const ownProcesses = new WeakMap();
let sharedTable;

/** One reading serves all the terminals that are looked at in one go. */
function processTable(pty) {
  if (!sharedTable) queueMicrotask(() => (sharedTable = undefined));
  return (sharedTable ??= pty.inspector.snapshot());
}

const membersOf = (pty, table) => pty.descendants(table).map(({ pid }) => pid);

function commandLine(pid) {
  try {
    if (process.platform === "linux") return fs.readFileSync(`/proc/${pid}/cmdline`, "utf8").replaceAll("\0", " ").trim();
    if (process.platform === "darwin") return execFileSync("/bin/ps", ["-o", "command=", "-p", `${pid}`], { encoding: "utf8" }).trim();
  } catch {
    // It has just ended.
  }
}

/** The command lines of what the shell has started, in the foreground or not, without their children. */
function commandsIn(pty, shell = pty.pid) {
  const table = processTable(pty);
  const family = (pid) => table.tree(pid).map((member) => member.pid);
  const isOwn = (pid) => ownProcesses.get(pty)?.includes(pid) ?? family(pid).includes(shell);
  const started = membersOf(pty, table).filter((pid) => !isOwn(pid));
  const children = new Set(started.flatMap((pid) => family(pid).filter((member) => member !== pid)));
  return started.filter((pid) => !children.has(pid)).map((pid) => commandLine(pid) || `process ${pid}`);
}

/** `commands()` reads the whole process table, so it is not for every event. */
export function terminalsOf(ctx, agent) {
  const own = instancesOf(ctx, "terminals").flatMap((terminals) => {
    const open = terminals.list(agent).filter(({ status }) => status.kind !== "exited");
    return open.map(({ sessionId, name, pid }) => ({
      key: `${process.pid}:${pid}`,
      name: name ? `${sessionId} (${name})` : sessionId,
      isPersons: false,
      commands() {
        const { terminal, shellPgid } = terminals.sessions.get(sessionId).session;
        return commandsIn(terminal, shellPgid);
      },
      tail: () => terminals.read(agent, sessionId, { count: TAIL_LINES }).text.slice(-TAIL_CHARACTERS),
    }));
  });
  const onPage = ctx.get("terminalController")?.owners.get(agent.id)?.terminals.values() ?? [];
  const persons = [...onPage].map(({ handle }) => ({ key: `page:${handle.pid}`, isPersons: true, commands: () => commandsIn(handle) }));
  return [...own, ...persons];
}

/** Notes each new terminal's own processes. For a terminal that was there before, they are the shell's ancestors. */
export function watchTerminals(ctx) {
  patchService(ctx, "terminals", "spawn", (spawn) => async function (...args) {
    const spawned = await spawn.apply(this, args);
    try {
      const { terminal } = this.sessions.get(spawned.sessionId).session;
      ownProcesses.set(terminal, membersOf(terminal, terminal.inspector.snapshot()));
    } catch {
      // The terminal must still open. `commands()` fails in the same way, and that is reported.
    }
    return spawned;
  });
}
