// Who may call the routes.
import assert from "node:assert/strict";
import { test } from "node:test";
import { refusalOf } from "../../dshplay/companion/harness/web.mjs";

const peer = (kind) => ({ principal: { kind } });
const CASES = [
  ["the owner, by the older check", { requestRejection: () => undefined }, undefined, undefined],
  ["a stranger, by the older check", { requestRejection: () => 401 }, undefined, 401],
  ["the owner, as the server passes on", {}, peer("owner"), undefined],
  ["a guest who is logged in", {}, peer("user"), 403],
  ["a stranger whom the server has let through", { admit: () => ({ rejection: 401 }) }, undefined, 401],
  ["anyone, on a harness with no check that we know", {}, undefined, 403],
];

for (const [who, connection, passedOn, status] of CASES) {
  test(`${who}: ${status ?? "served"}`, () => assert.equal(refusalOf(connection, {}, passedOn), status));
}
