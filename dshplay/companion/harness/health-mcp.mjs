// Whether each MCP server has given its tools, and whether the command of one that has not is there at all.
import fs from "node:fs";
import path from "node:path";

const ACTIVE = 2;

function isProgram(file) {
  try {
    fs.accessSync(file, fs.constants.X_OK);
    return fs.statSync(file).isFile();
  } catch {
    return false;
  }
}

function commandExists({ command, cwd, env }, workdir) {
  const start = path.resolve(workdir, cwd || ".");
  const isBareName = path.basename(command) === command;
  const folders = isBareName ? (env?.PATH ?? process.env.PATH ?? "").split(path.delimiter) : ["."];
  const isWindows = process.platform === "win32";
  const endings = ["", ...(isWindows ? (process.env.PATHEXT ?? ".EXE;.CMD;.BAT").split(";") : [])];
  return [...folders, ...(isWindows ? ["."] : [])].some((folder) => endings.some((ending) => isProgram(path.resolve(start, folder, command + ending))));
}

export function describeMcpServers(ctx, { scopes, workdir }) {
  // The registry also has the rows inside presets, which the loader does not list.
  const clients = [...ctx.registry.values()].filter(({ name }) => name === "mcp-client").flatMap(({ fibers }) => [...fibers]);
  const running = clients.filter(({ state }) => state === ACTIVE);
  if (!running.length) return [];
  const tools = [undefined, ...scopes].flatMap((scope) => ctx.get("tools").schemas(scope));
  return running.map(({ config, entry }) => ({
    server: config.serverName,
    row: entry?.options.id ?? null,
    hasTools: tools.some(({ name }) => name.startsWith(`mcp__${config.serverName}__`)),
    command: config.command ?? null,
    commandExists: config.command ? commandExists(config, workdir) : null,
  }));
}
