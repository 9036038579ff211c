// What the page makes of the keeper's values. No browser is needed.
import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { describeClients } from "../../dshplay/companion/harness/health-clients.mjs";
import { chinese } from "../../dshplay/companion/page/chinese.mjs";
import { english } from "../../dshplay/companion/page/english.mjs";
import { pieces, sentence } from "../../dshplay/companion/page/markup.mjs";
import { countdown, harnessState, pauseReason } from "../../dshplay/companion/page/situation.mjs";

const view = (fields) => ({ contact: "ok", heardAt: 0, harness: { state: "online" }, power: { state: "off" }, ...fields });
const armed = (fields, deadline) => ({ state: "armed", action: "sleep", terms: { deadline: deadline && { warnsFor: 45, ...deadline } }, ...fields });
const counting = (secondsLeft, deadline) => armed({ state: "counting", secondsLeft }, deadline);
const carriedOut = { state: "off", isActing: true, ending: { kind: "carried-out", action: "sleep" } };

// Each is looked at 10 s after the host was last heard.
const COUNTDOWNS = [
  ["a waiting arm", { power: armed() }, null],
  ["the grace", { power: counting(30) }, ["counting", 20, false]],
  ["a distant deadline", { power: armed({}, { secondsLeft: 56 }) }, null],
  ["a near deadline", { power: armed({}, { secondsLeft: 55 }) }, ["counting", 45, true]],
  ["a deadline that skips", { power: armed({}, { secondsLeft: 20, skips: true }) }, null],
  ["a deadline within the grace", { power: counting(40, { secondsLeft: 15 }) }, ["counting", 5, true]],
  ["a deadline after the grace", { power: counting(15, { secondsLeft: 40 }) }, ["counting", 5, false]],
  ["a host that is silent during the grace", { contact: "none", power: counting(30) }, ["counting", 20, false]],
  ["a host that is silent at its end", { contact: "none", power: counting(3) }, ["gone"]],
  ["a keeper that is away at its end", { contact: "no-keeper", power: counting(3) }, ["stalled"]],
  ["the last drain", { power: armed({ isDraining: true }) }, ["draining"]],
  ["the action", { power: carriedOut }, ["acting"]],
  ["a host that is silent after the action", { contact: "none", power: carriedOut }, ["gone"]],
  ["an outage long after the action", { contact: "none", power: { ...carriedOut, isActing: false } }, null],
];
for (const [scene, fields, expected] of COUNTDOWNS) {
  test(`the countdown, for ${scene}`, () => {
    const count = countdown(view(fields), 10_000);
    assert.deepEqual(count && [count.phase, count.seconds, count.isDeadline].filter((each) => each !== undefined), expected);
  });
}

test("a restart that stays silent becomes an outage", () => {
  const silent = view({ contact: "none", harness: { state: "restarting" } });
  assert.deepEqual([harnessState(silent, 60_000), harnessState(silent, 100_000)], ["restarting", "offline"]);
});

test("the answers of an older keeper, which lack most keys, are understood", () => {
  const older = view({ power: { state: "counting", action: "sleep", secondsLeft: 5 } });
  assert.deepEqual([harnessState(older, 0), countdown(older, 0).seconds, pauseReason(older, "a")], ["online", 5, undefined]);
});

test("both languages have the same texts", () => {
  const keys = ({ failures, ...texts }) => Object.entries(texts).map(([key, text]) => [key, typeof text === "object" ? Object.keys(text) : typeof text]);
  assert.deepEqual(keys(chinese), keys(english));
  assert.deepEqual(Object.keys(english.failures).filter((kind) => !chinese.failures[kind]), []);
});

test("a backtick marks code in the keeper's words, and nothing in a title", () => {
  assert.deepEqual(pieces(sentence("check `commands`")), ["Check ", "commands", "."]);
  assert.deepEqual(pieces(english.misses("`a`", "noon")), ["The scheduled task “`a`” (noon) would be missed."]);
});

test("the script registers as the health check demands of any bundle's", async () => {
  const file = fileURLToPath(new URL("../../dshplay/companion/client.js", import.meta.url));
  // Under another name, since the check trusts ours.
  const modules = { graph: () => ({ entries: [{ id: "another", rev: 1 }] }), clientPath: () => file };
  const [{ registered, error }] = await describeClients({ get: () => modules });
  assert.deepEqual([registered, error], [["dshplay-companion"], null]);
});
