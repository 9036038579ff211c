// The companion's half in the page. The harness takes one script from a plugin, so this one fetches the modules in page/.
window.__ModuleLoader__.load({
  id: "dshplay-companion",
  factory(require) {
    const RETRY_MS = 2000;

    // A browser remembers that a module failed to load, so each attempt has addresses of its own.
    async function load(signal, attempt = 0) {
      try {
        const main = await import(new URL(`__dshplay/${attempt}/main.mjs`, document.baseURI).href);
        return { main, style: await main.fetchStyle() };
      } catch (error) {
        if (attempt === 0) console.warn("dshplay: the page's controls did not load, and are tried again", error);
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
        return signal.aborted ? undefined : load(signal, attempt + 1);
      }
    }

    return {
      inject: ["slots"],
      apply(ctx) {
        const life = new AbortController();
        ctx.effect(() => () => life.abort());
        // Not awaited: the rest of the page must not wait for us.
        load(life.signal).then((loaded) => life.signal.aborted || loaded.main.start(ctx, require, loaded.style, life.signal));
      },
    };
  },
});
