// Doing without the keeper.
import assert from "node:assert/strict";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { Link } from "../../dshplay/companion/link.mjs";
import { writeStored } from "../../dshplay/companion/stored.mjs";
import { temporaryDirectory } from "./fake-harness.mjs";

async function until(condition) {
  for (let tries = 0; !condition(); tries++) {
    assert.ok(tries < 3000, "still not so after 30 s");
    await pause(10);
  }
}

test("a keeper that stays away is revived again and again, and given up on until it comes", { skip: process.platform === "win32" }, async (t) => {
  const stateDir = temporaryDirectory(t);
  const marks = path.join(stateDir, "revivals");
  const revivals = () => (fs.existsSync(marks) ? fs.readFileSync(marks, "utf8").length : 0);
  writeStored(path.join(stateDir, "service.json"), { revive: ["/bin/sh", "-c", 'printf x >> "$0"', marks] });
  let now = 0;
  t.mock.method(performance, "now", () => now);
  let isUp = false;
  const link = new Link(stateDir, { handlers: {}, onUp: () => (isUp = true), onDown() {} });
  t.after(() => link.close());

  now = 3500;
  await until(() => revivals() === 1);
  assert.equal(link.isAbandoned, false);
  now = 7000;
  await until(() => revivals() === 2);
  assert.equal(link.isAbandoned, true);

  const keeper = net.createServer().listen(path.join(stateDir, "keeper.sock"));
  t.after(() => keeper.close());
  await until(() => isUp);
  assert.equal(link.isAbandoned, false);
});
