// Whether work has ended or was cut off, and putting it back.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import { test } from "node:test";
import { deliver } from "../../dshplay/companion/delivery.mjs";
import { whenThereIsRoom } from "../../dshplay/companion/disk-full.mjs";
import { awaitResume } from "../../dshplay/companion/resume-barrier.mjs";
import { listStored, readStored, writeStored } from "../../dshplay/companion/stored.mjs";
import { FakeHarness, prompt, settle, temporaryDirectory } from "./fake-harness.mjs";

async function withQueuedPrompt(t) {
  const harness = new FakeHarness(t).start();
  const agent = harness.load("one");
  agent.followup(prompt("typed"));
  await settle();
  const emptyInbox = () => {
    agent.inbox.remove("typed");
    harness.log(agent, "agent/inbox/spliced");
  };
  return { harness, emptyInbox };
}

test("a prompt that a person deletes is forgotten", async (t) => {
  const { harness, emptyInbox } = await withQueuedPrompt(t);
  emptyInbox();
  await settle();
  assert.deepEqual([harness.queuesIn("live"), harness.queuesIn("handoffs")], [[], []]);
});

test("a prompt that a reload drops is handed over", async (t) => {
  const { harness, emptyInbox } = await withQueuedPrompt(t);
  await harness.reloadRow(emptyInbox);
  assert.deepEqual([harness.queuesIn("live"), harness.queuesIn("handoffs")], [[], [["typed"]]]);
});

test("a prompt that is dropped after SIGINT is handed over by the next boot", async (t) => {
  const { harness, emptyInbox } = await withQueuedPrompt(t);
  process.listeners("SIGINT")[0]();
  emptyInbox();
  await settle();
  assert.deepEqual(new FakeHarness(t, harness.stateDir).start().queuesIn("handoffs"), [["typed"]]);
});

test("a turn that ends in an error is kept, with its prompt and the epochs that its step ran in", async (t) => {
  const harness = new FakeHarness(t).start();
  const [agent, work] = [harness.load("one"), path.join(harness.stateDir, "work")];
  for (const [turn, kind] of ["completed", "error"].entries()) {
    writeStored(path.join(work, "epochs.json"), { current: 3 });
    harness.log(agent, "turn/start", { turn });
    harness.ctx.emit("agent/inbox/claimed", { agent, message: prompt(kind) });
    harness.ctx.waterfall("agent/request", { agent }, () => {});
    writeStored(path.join(work, "epochs.json"), { current: 4 });
    harness.log(agent, "turn/end", { turn, reason: { kind } });
    await settle();
  }
  assert.deepEqual([harness.queuesIn("failed"), harness.queuesIn("handoffs")], [[["error"]], []]);
  const [name] = listStored(path.join(work, "failed"));
  assert.deepEqual(readStored(path.join(work, "failed", name)).failed_in, [3, 4]);
});

async function afterRestart(t, link) {
  const { harness: before } = await withQueuedPrompt(t);
  before.end();
  const harness = new FakeHarness(t, before.stateDir).start();
  const agent = harness.load("one");
  const lifted = awaitResume(harness.tracker.activities.get("one"), harness.tracker, link);
  return { harness, agent, lifted };
}

test("restored prompts go before one typed since, and none that has run is queued again", async (t) => {
  const { harness, agent, lifted } = await afterRestart(t, { isAbandoned: false });
  agent.followup(prompt("since"));
  harness.log(agent, "user/message", { id: "ran" });
  assert.equal(agent.phase.kind, "maintenance");
  const queue = ["ran", "typed"].map((id) => ({ target: "next-turn", message: prompt(id) }));
  const consume = fs.readdirSync(harness.tracker.journal.handoffs);
  const order = { session: "one", note: { id: "note", text: "Go on." }, queue, withdraw: [], wake: true, strikes: 0, consume };
  await deliver(harness.adapter, harness.tracker, order);
  await deliver(harness.adapter, harness.tracker, order);
  await lifted;
  assert.deepEqual([harness.queuesIn("live"), harness.queuesIn("handoffs")], [[["note", "typed", "since"]], []]);
});

test("a handoff stays when its delivery comes after the signal to end", async (t) => {
  const { harness } = await afterRestart(t, { isAbandoned: false });
  process.emit("SIGTERM");
  const consume = fs.readdirSync(harness.tracker.journal.handoffs);
  const order = { session: "one", queue: [{ target: "next-turn", message: prompt("typed") }], withdraw: [], wake: true, strikes: 0, consume };
  await assert.rejects(deliver(harness.adapter, harness.tracker, order), /is ending/);
  assert.deepEqual(harness.queuesIn("handoffs"), [["typed"]]);
});

test("new prompts stop waiting when no keeper will come", async (t) => {
  t.mock.timers.enable({ apis: ["setInterval"] });
  const link = { isAbandoned: false };
  const { agent, lifted } = await afterRestart(t, link);
  t.mock.timers.tick(1000);
  await settle();
  assert.equal(agent.phase.kind, "maintenance");
  link.isAbandoned = true;
  t.mock.timers.tick(100);
  await lifted;
  assert.equal(agent.phase.kind, "idle");
});

test("a write waits for room, but not for any other fault, nor when the process ends", async () => {
  const failingOnce = (code) => {
    const errors = [Object.assign(new Error("no"), { code })];
    return async () => (errors.length ? Promise.reject(errors.pop()) : "written");
  };
  const waits = [];
  assert.equal(await whenThereIsRoom(failingOnce("ENOSPC"), (by) => waits.push(by), () => false), "written");
  await assert.rejects(whenThereIsRoom(failingOnce("EIO"), (by) => waits.push(by), () => false));
  await assert.rejects(whenThereIsRoom(failingOnce("ENOSPC"), (by) => waits.push(by), () => true));
  assert.deepEqual(waits, [1, -1]);
});

test("one changed letter in either copy of a file is noticed, and a file without a checksum is read", (t) => {
  const file = path.join(temporaryDirectory(t), "record.json");
  for (const damaged of [file, `${file}.spare`]) {
    writeStored(file, { session: "señor" });
    fs.writeFileSync(damaged, fs.readFileSync(damaged, "utf8").replace("session", "sessiom"));
    assert.deepEqual(readStored(file), { format: 1, session: "señor" });
  }
  fs.writeFileSync(file, "{");
  assert.equal(readStored(file), undefined);
  fs.writeFileSync(`${file}.spare`, '{"format": 1, "session": "old"}');
  assert.equal(readStored(file).session, "old");
});
