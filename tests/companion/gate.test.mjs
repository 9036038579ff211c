// Which model calls pass the gate.
import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeHarness, settle } from "./fake-harness.mjs";

const job = (kind) => ({ id: kind, kind, label: kind, status: "running", owner: "root" });
const SCENES = {
  "an ordinary step": [false, () => {}],
  "a compaction": [true, () => ({ purpose: "compaction" })],
  "a call from inside a tool": [true, (harness, { child }) => void harness.callTool(child, "summarize")],
  "a subagent whose parent is in a tool call": [true, (harness, { parent }) => void harness.callTool(parent, "workflow")],
  "a subagent whose grandparent runs a workflow job": [true, ({ jobs }) => void jobs.set("workflow", job("workflow"))],
  "a subagent whose grandparent runs a shell job": [false, ({ jobs }) => void jobs.set("bash", job("bash"))],
  "a subagent that could not be resumed": [true, ({ tracker }) => void (tracker.lacks = { subagents: "why" })],
};

for (const [scene, [passes, arrange]] of Object.entries(SCENES)) {
  for (const position of ["shut", "sealed"]) {
    const expected = passes && position === "shut";
    test(`${scene} ${expected ? "passes" : "waits at"} a ${position} gate`, async (t) => {
      const harness = new FakeHarness(t).start();
      harness.load("root");
      const [parent, child] = [harness.load("parent", { parent: "root" }), harness.load("child", { parent: "parent" })];
      const options = arrange(harness, { parent, child });
      harness.gate.set(position);
      const call = harness.callModel(child, options);
      await settle();
      assert.equal(call.isSent, expected);
      harness.gate.set("open");
      await settle();
      assert.ok(call.isSent);
    });
  }
}

test("without a keeper a shut gate opens at once, and a sealed one after five seconds", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const harness = new FakeHarness(t).start();
  const agent = harness.load("one");
  for (const [position, waits] of [["shut", false], ["sealed", true]]) {
    harness.gate.set(position);
    const call = harness.callModel(agent);
    harness.gate.abandon();
    await settle();
    assert.equal(call.isSent, !waits);
    t.mock.timers.tick(5000);
    await settle();
    assert.ok(call.isSent);
  }
});

test("an approval given after the seal starts nothing", async (t) => {
  const harness = new FakeHarness(t).start();
  let outcome;
  harness.gate.set("sealed");
  harness.ctx.waterfall("approval/request", {}, async () => "allowed").then((answer) => (outcome = answer));
  await settle();
  assert.equal(outcome, undefined);
  harness.gate.set("open");
  await settle();
  assert.equal(outcome, "allowed");
});
