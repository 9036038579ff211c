// The default model and its key, resolved as a turn resolves them, up to the point of sending.
import { setTimeout as sleep } from "node:timers/promises";
import { errorOf } from "./health-error.mjs";

const LATE_PROVIDER_MS = 1500; // a plugin may register its provider a moment after the boot

/** The harness's own adapters each keep this step to themselves. Another plugin's key cannot be checked. */
function resolveKey(adapter, provider) {
  const { dependencies, config } = adapter;
  if (dependencies?.resolveAuth) return dependencies.resolveAuth(dependencies.options());
  if (config?.resolveApiKey && adapter.profileOf) return config.resolveApiKey(provider, adapter.profileOf(adapter.current(), provider));
  if (config?.resolveApiKey && config.options) return config.resolveApiKey(config.options());
  return undefined;
}

/** The models that the provider is configured with. Unlike `llm.listModels`, this needs no key and asks no server. */
function configuredModels(adapter, provider) {
  const { dependencies, config } = adapter;
  if (dependencies?.connect) return null; // the list is the server's
  const models = adapter.profileOf ? adapter.current().models.getModels(provider) : (dependencies ?? config)?.options?.().models;
  return models?.map(({ id }) => id) ?? null;
}

export async function describeModel(ctx, { waits }) {
  const [llm, selection] = [ctx.get("llm"), ctx.get("agentDefaultModel")?.currentSelection()];
  if (!llm || !selection) return null;
  const { provider, model } = selection;
  const providers = () => llm.listProviders().map(({ id }) => id);
  const deadline = performance.now() + (waits ? LATE_PROVIDER_MS : 0);
  while (!providers().includes(provider) && performance.now() < deadline) await sleep(100);
  const facts = { provider, model, providers: providers(), models: null, error: null, keyError: null };
  if (!facts.providers.includes(provider)) return facts;
  const { adapter } = llm.registration(provider);
  facts.error = await errorOf(() => llm.resolveCallConfig(selection));
  await errorOf(() => (facts.models = configuredModels(adapter, provider)));
  facts.keyError = await errorOf(() => resolveKey(adapter, provider));
  return facts;
}
