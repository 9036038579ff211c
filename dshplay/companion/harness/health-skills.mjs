// The skill files that the harness skips. It says so only to its logger, each time that it reads their folders.

const SKIPPED = /^skill (?:file|entry) (.+?) ignored: (.*)/s;

/** Each preset has its own reader of skill folders. Those that read the same folders count once. */
async function folderReaders({ layers }, scopes) {
  const readers = new Map();
  for (const layer of [layers.global, ...scopes.flatMap((scope) => layers.chainLayers(scope))]) {
    for (const { provider } of layer.providers.values()) {
      if (typeof provider.roots === "function") readers.set(JSON.stringify(await provider.roots()), provider);
    }
  }
  return readers.values();
}

export async function describeSkills(ctx, { scopes }) {
  const skills = ctx.get("skills");
  if (!skills) return [];
  const skipped = new Map();
  const stopListening = ctx.logger.exporter({
    levels: { default: 3 },
    export({ args }) {
      const [, file, reason] = (typeof args[0] === "string" && SKIPPED.exec(args[0])) || [];
      if (file) skipped.set(file, { file, reason });
    },
  });
  try {
    // Not through the registry, which would answer from its cache.
    for (const reader of await folderReaders(skills, scopes)) {
      await reader.list({}).catch((error) => {
        // The packaged harness cannot list the skills inside itself, which no user can mend.
        if (!/[\\/]snapshot[\\/]/.test(error.message)) skipped.set(error.message, { file: null, reason: error.message });
      });
    }
  } finally {
    await stopListening();
  }
  return [...skipped.values()];
}
