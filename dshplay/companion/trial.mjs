// Added to a trial boot: writes down how every row came up, then ends the process.
import fs from "node:fs";
import { describeRows } from "./rows.mjs";

export const inject = ["appReady"];

export function apply(ctx, { out, settleMs, session }) {
  // To tell open pages of new forms, 0.2 composes the whole tree once for each patched row. A trial has no page.
  ctx.inject(["settings"], ({ settings }) => {
    const forms = Object.getPrototypeOf(settings);
    if (forms.invalidate) forms.invalidate = () => {};
  });
  const report = async () => {
    // Loading wakes nothing.
    const { error } = (session && (await ctx.get("sessionController")?.resolveAgent(session))) || {};
    if (error && !["session/not-found", "session/agent-busy"].includes(error.code)) {
      console.error(`a copy of the stored session ${session} does not load: ${error.message}`);
      process.exit(1);
    }
    fs.writeFileSync(out, JSON.stringify((await describeRows(ctx)).map(({ config, ...row }) => row)));
    process.emit("SIGTERM"); // on Windows a real signal kills
  };
  ctx.appReady.onReady(() => setTimeout(report, settleMs));
}
