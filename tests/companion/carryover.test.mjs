// Job results and reset terminals.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { carryoverOf, forgetDeletedSessions } from "../../dshplay/companion/carryover.mjs";
import { FakeHarness, settle } from "./fake-harness.mjs";

const unknownJob = async () => ({ isError: true });
const outputOf = async (harness, agent) => (await harness.callTool(agent, "job_output", { job_id: "bash-1" }, unknownJob)).value?.text;

async function withFinishedJob(t) {
  const harness = new FakeHarness(t).start();
  harness.jobs.set("bash-1", { id: "bash-1", owner: "one", status: "completed", readOutput: undefined, output: "42" });
  harness.load("one");
  await settle();
  return harness;
}

function restarted(t, before) {
  before.end();
  const harness = new FakeHarness(t, before.stateDir).start();
  return [harness, harness.load("one")];
}

test("a result is kept until the session that has read it is on disk", async (t) => {
  let [harness, agent] = restarted(t, await withFinishedJob(t));
  assert.deepEqual([await outputOf(harness, agent), await outputOf(harness, agent)], ["42", ""]);
  [harness, agent] = restarted(t, harness);
  assert.equal(await outputOf(harness, agent), "42");
  await harness.tracker.flush(harness.tracker.activities.get("one"));
  assert.equal(await outputOf(...restarted(t, harness)), undefined);
});

test("only an old result of a session that is gone is removed", async (t) => {
  const { stateDir } = await withFinishedJob(t);
  const directory = carryoverOf(stateDir, "one");
  await forgetDeletedSessions(stateDir, async () => false);
  fs.utimesSync(directory, 0, 0);
  await forgetDeletedSessions(stateDir, async () => true);
  assert.ok(fs.existsSync(directory));
  await forgetDeletedSessions(stateDir, async () => false);
  assert.ok(!fs.existsSync(directory));
});

async function withTerminal(t) {
  const harness = new FakeHarness(t).start();
  harness.terminals.push({ owner: "one", sessionId: "pty-1", pid: 7, status: { kind: "running" } });
  const agent = harness.load("one");
  await settle();
  return [harness, agent];
}

async function remindersAtNextTurn(harness, agent) {
  await settle();
  assert.deepEqual(agent.inbox.nextStep, []);
  harness.setStatus(agent, "running");
  return agent.inbox.nextStep.splice(0);
}

test("an agent is not told of a terminal that it closed", async (t) => {
  const [harness, agent] = await withTerminal(t);
  harness.terminals.pop();
  harness.log(agent, "tool/result");
  await settle();
  assert.deepEqual(await remindersAtNextTurn(...restarted(t, harness)), []);
});

test("an agent is told of a terminal that a reload closed", async (t) => {
  const [harness, agent] = await withTerminal(t);
  await harness.reloadRow(() => harness.terminals.pop());
  const [reminder] = await remindersAtNextTurn(harness, agent);
  assert.match(reminder.content[0].text, /reset .* pty-1/);
});

test("the reminder is repeated over restarts until it is in the log, and is no queued prompt", async (t) => {
  let [harness, agent] = restarted(t, (await withTerminal(t))[0]);
  const [first] = await remindersAtNextTurn(harness, agent);
  harness.ctx.emit("agent/inbox/claimed", { agent, message: first });
  await settle();
  assert.deepEqual([harness.queuesIn("live"), agent.inbox.nextStep], [[[]], []]);
  [harness, agent] = restarted(t, harness);
  assert.deepEqual(await remindersAtNextTurn(harness, agent), [first]);
  harness.log(agent, "user/message", first);
  await harness.tracker.flush(harness.tracker.activities.get("one"));
  await settle();
  assert.deepEqual(await remindersAtNextTurn(...restarted(t, harness)), []);
});

test("work whose end only a report has seen leaves the journal", async (t) => {
  const harness = new FakeHarness(t).start();
  harness.load("one");
  const activity = harness.tracker.activities.get("one");
  const commands = [{ kind: "terminal", label: "make" }];
  Object.defineProperty(activity, "jobs", { value: commands });
  await settle();
  harness.reporter.now();
  assert.deepEqual(harness.queuesIn("live"), [[]]);
  commands.pop();
  harness.reporter.now();
  await settle();
  assert.deepEqual(harness.queuesIn("live"), []);
});

/** A terminal with a command in it, which the journal has. `end()` ends the command. */
async function withCommand(t) {
  const [harness] = await withTerminal(t);
  const activity = harness.tracker.activities.get("one");
  const running = ["make"];
  activity.agent.terminals = () => harness.terminals.map(() => ({ key: "7", name: "pty-1", commands: () => running }));
  activity.forgetCommands();
  harness.reporter.now();
  harness.tracker.touch(activity);
  await settle();
  assert.deepEqual(harness.queuesIn("live"), [[]]);
  const end = () => {
    running.pop();
    activity.forgetCommands();
  };
  return [harness, end];
}

test("a command that ends while another row reloads was not cut off", async (t) => {
  const [harness, end] = await withCommand(t);
  await harness.reloadRow(end);
  end();
  harness.reporter.now();
  await settle();
  assert.deepEqual([harness.queuesIn("live"), harness.queuesIn("handoffs")], [[], []]);
});

test("a command whose end a drain has seen is not cut off by the reload that follows", async (t) => {
  const [harness, end] = await withCommand(t);
  end();
  assert.deepEqual(harness.reporter.state().sessions, []);
  await settle();
  await harness.reloadRow(() => harness.terminals.pop());
  assert.deepEqual(harness.queuesIn("handoffs"), []);
});

test("a command that a reload ends before it closes the terminal was cut off", async (t) => {
  const [harness, end] = await withCommand(t);
  await harness.reloadRow(async () => {
    end();
    await settle();
    harness.terminals.pop();
  });
  assert.deepEqual([harness.queuesIn("live"), harness.queuesIn("handoffs")], [[], [[]]]);
});
