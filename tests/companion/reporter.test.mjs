// How often the sessions are read for the keeper.
import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { FakeHarness, settle } from "./fake-harness.mjs";

const lastState = (harness) => harness.told.findLast(({ kind }) => kind === "state");
const running = ({ sessions }) => sessions.map(({ session }) => session);

/** Two idle sessions that the keeper has heard of. Then `one` starts, and `other` too, but with no event. */
async function withUnannouncedWork(t) {
  const harness = new FakeHarness(t).start();
  const [one, other] = [harness.load("one"), harness.load("other")];
  await settle();
  harness.reporter.now();
  other.status = "running";
  harness.setStatus(one, "running");
  return harness;
}

test("an event has only its own session read at once, and the others a moment later", async (t) => {
  const harness = await withUnannouncedWork(t);
  harness.reporter.now({ onlyTouched: true });
  assert.deepEqual(running(lastState(harness)), ["one"]);
  for (let tries = 0; tries < 500 && running(lastState(harness)).length < 2; tries++) await sleep(20);
  assert.deepEqual(running(lastState(harness)), ["one", "other"]);
});

test("the state that the keeper asks for is read afresh", async (t) => {
  const harness = await withUnannouncedWork(t);
  assert.deepEqual(running(harness.reporter.state()), ["one", "other"]);
});
