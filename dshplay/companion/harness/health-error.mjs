export const factsOf = (error) => ({ code: String(error?.code ?? ""), message: String(error?.message ?? error) });

/** What `action` throws, as facts. Null if it throws nothing. */
export async function errorOf(action) {
  try {
    await action();
    return null;
  } catch (error) {
    return factsOf(error);
  }
}
