// Carries the attachments of unsent prompts through a restart. The harness stores a draft's text, but it holds the
// attachments only in the page's memory, and drops them when it reloads its plugins for a new process.
import { putAside, takeBack } from "./tab-storage.mjs";

export class Drafts {
  /** Gives the harness's service of that name, or nothing while it is being reloaded. */
  conversation = () => undefined;
  // By id: { session, file, composer }. `composer` is the one that has shown it, and is new after any reload.
  #attachments = new Map();

  /** Takes over what the last page has stored. Resolves to the names of the files that the browser did not keep. */
  async load() {
    const { label: names, value } = await takeBack();
    for (const [id, attachment] of value ?? []) this.#attachments.set(id, attachment);
    return value ? [] : (names ?? []);
  }

  async store() {
    const plain = [...this.#attachments].map(([id, { session, file }]) => [id, { session, file }]);
    if (plain.length) await putAside(plain.map(([, { file }]) => file.name), plain);
  }

  /** Notes what a session's composer shows, and gives it back what an earlier one has lost. */
  follow(session, composer, shownIds) {
    const conversation = this.conversation();
    if (!conversation?.resolveDraftAttachments) return;
    const missing = [...this.#attachments].filter(([id, each]) => each.session === session && !shownIds.includes(id));
    const lost = missing.filter(([, each]) => each.composer !== composer).map(([, { file }]) => file);
    const restored = lost.length ? conversation.createDrafts(session, lost) : [];
    // It refuses while a prompt is being sent.
    if (restored.length && !composer.addAttachments(restored.map(({ id }) => id))) return conversation.releaseDraftAttachments(restored);
    for (const [id] of missing) this.#attachments.delete(id);
    for (const { id, file } of [...conversation.resolveDraftAttachments(shownIds), ...restored]) this.#attachments.set(id, { session, file, composer });
  }

  /** For while the harness has not restarted: what it has let go of then was meant to go. */
  forgetReleased() {
    for (const [id, { composer }] of this.#attachments) {
      if (composer && this.conversation()?.resolveDraftAttachments([id]).length === 0) this.#attachments.delete(id);
    }
  }
}
