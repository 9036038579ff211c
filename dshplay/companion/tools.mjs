/** Offers agents the tools that the keeper describes, and passes each call on to it. Returns the way to change them. */
export function offerTools(ctx, link) {
  let described = "[]";
  let fiber;
  return (tools) => {
    if (JSON.stringify(tools) === described) return;
    described = JSON.stringify(tools);
    fiber?.dispose();
    fiber = ctx.inject(["tools"], (inner) => {
      for (const { name, description, parameters } of tools) {
        inner.tools.register({
          name,
          description,
          parameters,
          output: { schema: { type: "string" }, render: (_args, text) => [{ type: "text", text }] },
          execute: (input, exec) => link.ask("tool", { name, input, session: exec.agent.id }),
        });
      }
    });
  };
}
