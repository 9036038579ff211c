// Tools of the companion's own.

/** Returns `offer(tools, run)`, which replaces the tools offered so far. `run(name, input, session)` answers a call. */
export function toolOffer(ctx) {
  let described = "[]";
  let fiber;
  return (tools, run) => {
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
          execute: (input, exec) => run(name, input, exec.agent.id),
        });
      }
    });
  };
}
