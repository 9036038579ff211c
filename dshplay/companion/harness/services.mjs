// Reaching the harness's services. The companion injects none, so that a reload of any other row leaves it standing.

export function service(ctx, name) {
  const found = ctx.get(name);
  if (!found) throw new Error(`the harness's ${name} service is not available`);
  return found;
}

/** Every instance of a service, including those that a preset or a group keeps to itself. */
export function instancesOf(ctx, name) {
  const { store } = ctx.reflect;
  const provided = Object.getOwnPropertySymbols(store).map((key) => store[key]);
  return provided.filter((each) => each.name === name && each.value).map(({ value }) => value);
}

/** Replaces a method of a service's class with `wrap(original)`, until `ctx` is disposed. */
export function patchMethod(ctx, prototype, name, wrap) {
  const original = prototype[name];
  if (typeof original !== "function") return; // the self-check names it
  ctx.effect(() => {
    prototype[name] = wrap(original);
    return () => (prototype[name] = original);
  });
}

/** The same for every instance of a service: those that are there, and those that come. */
export function patchService(ctx, serviceName, name, wrap) {
  const patched = new WeakSet();
  const patch = (instance) => {
    const prototype = Object.getPrototypeOf(instance);
    if (patched.has(prototype)) return;
    patched.add(prototype);
    patchMethod(ctx, prototype, name, wrap);
  };
  instancesOf(ctx, serviceName).forEach(patch);
  ctx.on("internal/service", (provided, value) => void (provided === serviceName && value && patch(value)), { global: true });
}
