// Offers `desktopActions` as a Desktop build does. Its promise is kept whether the person agrees or not.
import fs from "node:fs";

export function apply(ctx, { folder }) {
  // The application ends its harness with no signal.
  const quit = () => ctx.get("appExit")(0);
  const watch = setInterval(() => fs.existsSync(`${folder}/quit`) && (fs.rmSync(`${folder}/quit`), quit()), 50).unref();
  ctx.effect(() => () => clearInterval(watch));
  if (fs.existsSync(`${folder}/no-service`)) return;
  ctx.provide("desktopActions", {
    async requestRestart() {
      fs.appendFileSync(`${folder}/asked`, "x");
      if (!fs.existsSync(`${folder}/decline`)) setTimeout(quit, 300);
    },
  });
}
