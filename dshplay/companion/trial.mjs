// Added to a trial boot: runs the health check, writes its facts down, and ends the process.
import fs from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { spareSettingsForms } from "./harness/settings-forms.mjs";
import { checkHealth } from "./health.mjs";

export const inject = ["appReady"];

export function apply(ctx, { out, settleMs, session, workdir }) {
  spareSettingsForms(ctx, () => true); // a trial has no page
  const report = async () => {
    await sleep(settleMs);
    // Loading wakes nothing.
    const { error } = (session && (await ctx.get("sessionController")?.resolveAgent(session))) || {};
    if (error && !["session/not-found", "session/agent-busy"].includes(error.code)) {
      console.error(`a copy of the stored session ${session} does not load: ${error.message}`);
      process.exit(1);
    }
    const facts = await checkHealth(ctx, { depth: "thorough", workdir, openSessions: true, patienceMs: 30_000 });
    fs.writeFileSync(out, JSON.stringify(facts));
    process.emit("SIGTERM"); // on Windows a real signal kills
  };
  ctx.appReady.onReady(() => void report());
}
