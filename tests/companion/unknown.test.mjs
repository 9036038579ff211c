// What the adapter cannot read is never taken for idle.
import assert from "node:assert/strict";
import { test } from "node:test";
import { FakeHarness, prompt, settle } from "./fake-harness.mjs";

function fail() {
  throw new Error("it has moved");
}

function assertUnknown(report, why) {
  assert.match(report.unknown, why);
  // This is all that an older keeper looks at.
  assert.deepEqual([report.running, report.parked, report.asking], [true, false, false]);
}

test("an idle session on a sound harness is not reported", (t) => {
  const harness = new FakeHarness(t).start();
  harness.load("one");
  assert.deepEqual([harness.reporter.state(), harness.adapter.check()], [{ ready: true, sessions: [] }, []]);
});

const BREAKAGES = {
  "its goal": ({ ctx }) => (ctx.services.goals.get = fail),
  "its jobs": ({ ctx }) => (ctx.services.jobs.list = fail),
  "its inbox": (_, agent) => delete agent.inbox,
  "its phase": (_, agent) => delete agent.phase,
  "its status": (_, agent) => (agent.status = "thinking"),
  "its terminals": ({ terminals }) => terminals.push({ owner: "one", sessionId: "pty-1", status: { kind: "running" } }),
  "a job's result": ({ jobs }) => jobs.set("j", { id: "j", owner: "one", status: "completed" }),
};
for (const [what, breakIt] of Object.entries(BREAKAGES)) {
  test(`a session is unknown when ${what} cannot be read`, async (t) => {
    const harness = new FakeHarness(t).start();
    breakIt(harness, harness.load("one"));
    await settle();
    assertUnknown(harness.reportOn("one"), /cannot read/);
  });
}

test("a session is known again once it can be read, and its record stayed meanwhile", async (t) => {
  const harness = new FakeHarness(t).start();
  const [agent, { goals }] = [harness.load("one"), harness.ctx.services];
  agent.followup(prompt("typed"));
  await settle();
  const { get } = goals;
  goals.get = fail;
  harness.log(agent, "anything");
  await settle();
  assertUnknown(harness.reportOn("one"), /it has moved/);
  assert.deepEqual(harness.queuesIn("live"), [["typed"]]);
  goals.get = get;
  harness.log(agent, "anything");
  await settle();
  assert.equal(harness.reportOn("one").unknown, undefined);
});

test("a session that cannot be written to disk is not drained until it can", async (t) => {
  const harness = new FakeHarness(t).start();
  harness.load("one");
  harness.ctx.services.sessions.flush = fail;
  harness.gate.set("sealed");
  await harness.tracker.refresh();
  assertUnknown(harness.reportOn("one"), /cannot write its session/);
  delete harness.ctx.services.sessions.flush;
  harness.gate.set("shut");
  await harness.tracker.refresh();
  assert.equal(harness.reportOn("one"), undefined);
});

test("the harness itself is unknown when its sessions cannot be listed", (t) => {
  const harness = new FakeHarness(t);
  delete harness.ctx.services.agents;
  assertUnknown(harness.start().reportOn("the harness"), /agents service is not available/);
});

test("an agent that was never announced is found", (t) => {
  const harness = new FakeHarness(t).start();
  harness.load("one", { announced: false, status: "running" });
  assert.ok(harness.reportOn("one").running);
});

test("without the gate's hook, a goal between two rounds is not drained, and the keeper is told why", (t) => {
  const harness = new FakeHarness(t);
  harness.ctx.services.llm.stream = async function* () {};
  harness.start().load("goal", { goal: { id: "g", phase: "active", activation: "armed" } });
  harness.load("idle");
  harness.reporter.now();
  assertUnknown(harness.reportOn("goal"), /llm\/stream/);
  assert.equal(harness.reportOn("idle"), undefined);
  assert.deepEqual(harness.told[0], { kind: "abilities", lacks: { drain: "the harness lacks the llm/stream hook" } });
});

test("an event of another form disturbs no agent, and is named", async (t) => {
  const harness = new FakeHarness(t).start();
  const agent = harness.load("one", { status: "running" });
  assert.equal(await harness.ctx.waterfall("tools/execute", { agent: {}, name: "bash" }, async () => "ran"), "ran");
  assertUnknown(harness.reportOn("one"), /tools\/execute hook/);
  harness.callTool(agent, "bash");
  assert.equal(harness.reportOn("one").unknown, undefined);
});
