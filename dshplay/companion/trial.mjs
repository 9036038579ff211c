// Added to a trial boot: writes down how every row came up, then ends the process.
import fs from "node:fs";
import { describeRows } from "./rows.mjs";

export const inject = ["appReady"];

export function apply(ctx, { out, settleMs }) {
  const report = async () => {
    fs.writeFileSync(out, JSON.stringify((await describeRows(ctx)).map(({ config, ...row }) => row)));
    process.kill(process.pid, "SIGTERM");
  };
  ctx.appReady.onReady(() => setTimeout(report, settleMs));
}
