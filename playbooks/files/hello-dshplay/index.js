export const inject = ["tools"];

export function apply(ctx, { greeting, audience }) {
  ctx.tools.register({
    name: "hello",
    description: "Return this host's greeting.",
    parameters: { type: "object", properties: {} },
    output: { schema: { type: "string" }, render: (_args, text) => [{ type: "text", text }] },
    execute: async () => `${greeting}, ${audience}!`,
  });
}
