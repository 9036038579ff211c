// Connecting to the keeper; see protocol/address.py.
import fs from "node:fs";
import net from "node:net";
import path from "node:path";

const LONGEST_SOCKET_PATH = 100;

function portRecord(stateDir) {
  try {
    return JSON.parse(fs.readFileSync(path.join(stateDir, "keeper-port.json"), "utf8"));
  } catch {
    return undefined;
  }
}

/** With an `answer`, the keeper's first line must be that. */
export function connect(stateDir) {
  const record = portRecord(stateDir);
  if (record) {
    const socket = net.connect({ port: record.port, host: "127.0.0.1", noDelay: true });
    socket.write(record.knock + String(process.pid).padStart(10));
    return { socket, answer: record.answer };
  }
  const file = path.join(stateDir, "keeper.sock");
  const isLong = process.platform === "linux" && Buffer.byteLength(file) > LONGEST_SOCKET_PATH && fs.existsSync(stateDir);
  if (!isLong) return { socket: net.connect(file) };
  const directory = fs.openSync(stateDir, "r");
  return { socket: net.connect(`/proc/self/fd/${directory}/keeper.sock`).on("close", () => fs.closeSync(directory)) };
}
