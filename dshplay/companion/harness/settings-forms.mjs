// Spares the harness work on the page's settings forms that nobody is waiting for.
//
// Whenever a plugin brings a form, 0.2 composes the whole tree once for each patched row, only to tell the open pages.
// All else waits meanwhile. A page that comes later asks for the forms itself.
import { patchService } from "./services.mjs";

/** Leaves that work out while `isSpared()` holds and no page has asked for the forms. */
export function spareSettingsForms(ctx, isSpared) {
  patchService(ctx, "settings", "invalidate", (invalidate) => function (...args) {
    const isUnseen = this.revisions?.size === 0;
    if (!(isUnseen && isSpared())) return invalidate.apply(this, args);
  });
}
