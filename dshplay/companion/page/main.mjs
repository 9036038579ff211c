// Puts the controls into the harness's page, and starts following the host.
import { Drafts } from "./drafts.mjs";
import { follow } from "./host.mjs";
import { Layer } from "./layer.mjs";
import { HeaderOpeners, SidebarOpeners } from "./openers.mjs";
import { PauseNote } from "./pause-note.mjs";
import { borrowReact, h, useEffect } from "./react.mjs";
import { update, useView } from "./store.mjs";

// After a restart the harness unloads its plugins and starts them again. These two must outlive that.
const drafts = new Drafts();
drafts.load().then((lostFiles) => {
  update({ lostFiles });
  follow(drafts);
});

function AboveComposer({ sessionId, input, inputActions }) {
  useView();
  useEffect(() => void drafts.follow(sessionId, inputActions, input?.attachmentIds ?? []));
  return h(PauseNote, { sessionId });
}

export async function fetchStyle() {
  const response = await fetch(new URL("style.css", import.meta.url));
  if (!response.ok) throw new Error(`style.css: ${response.status}`);
  return response.text();
}

/** `signal` is aborted when the harness unloads the plugin. */
export function start(ctx, require, css, signal) {
  borrowReact(require);
  const style = Object.assign(document.createElement("style"), { textContent: css });
  document.head.append(style);
  signal.addEventListener("abort", () => style.remove());

  drafts.conversation = () => (signal.aborted ? undefined : ctx.get("conversation"));
  ctx.slots.inject("sidebar.footer.action", () => {
    update({ isSidebarShown: true });
    return () => update({ isSidebarShown: false });
  });
  const places = {
    "shell.overlay": Layer,
    "sidebar.footer.action": SidebarOpeners,
    "conversation.session.header.actions": HeaderOpeners,
    "conversation.input.dock": AboveComposer,
  };
  for (const [name, component] of Object.entries(places)) {
    ctx.slots.inject(name, () => ctx.slots.register({ name, id: "dshplay", order: 100 }, component));
  }
}
