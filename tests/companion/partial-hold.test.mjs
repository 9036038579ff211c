// Which work waits for a reload of some plugins.
import assert from "node:assert/strict";
import { test } from "node:test";
import { PartialHold } from "../../dshplay/companion/partial-hold.mjs";
import { WaitingRoom } from "../../dshplay/companion/waiting-room.mjs";
import { settle } from "./fake-harness.mjs";

function holding(scope) {
  const [hooked, began, room] = [{}, [], new WaitingRoom()];
  const hooks = { aroundEveryToolCall: (each) => (hooked.tool = each), aroundModelRequest: (each) => (hooked.step = each) };
  const hold = new PartialHold({ hooks, lifecycle: { onDispose() {} } }, room);
  hold.set(scope);
  const begin = (kind, name, signal) => void hooked[kind]({ session: "s", name, signal })(() => new Promise(() => began.push(name)));
  return { hold, room, began, begin };
}

test("only a call of a named tool waits, and it runs once the hold has ended", async () => {
  const { hold, room, began, begin } = holding({ tools: ["search"], steps: false });
  begin("tool", "search");
  begin("tool", "bash");
  begin("step", "step");
  await settle();
  assert.deepEqual(began, ["bash", "step"]);
  assert.deepEqual(hold.state(), { calls: [{ session: "s", name: "bash" }], held: [] });
  hold.set(null);
  await settle();
  assert.deepEqual(began, ["bash", "step", "search"]);
  assert.ok(room.takeLongestPause() > 0);
  assert.equal(room.takeLongestPause(), 0);
});

test("a held step is reported, and a person can still stop it", async () => {
  const { hold, began, begin } = holding({ tools: [], steps: true });
  const stop = new AbortController();
  begin("step", "step", stop.signal);
  await settle();
  assert.deepEqual([began, hold.state().held], [[], ["s"]]);
  stop.abort();
  await settle();
  assert.deepEqual(hold.state().held, []);
});

test("a hold outlives the keeper by a moment, for the reload that may be under way", async (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const { hold, began, begin } = holding({ tools: ["search"], steps: false });
  hold.abandon();
  begin("tool", "search");
  await settle();
  assert.deepEqual(began, []);
  t.mock.timers.tick(5000);
  await settle();
  assert.deepEqual(began, ["search"]);
});
