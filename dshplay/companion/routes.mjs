const LARGEST_BODY = 8192;

function respond(response, status, body) {
  response.writeHead(status, { "content-type": "application/json", "cache-control": "no-store" });
  response.end(JSON.stringify(body));
}

async function readBody(request) {
  let text = "";
  for await (const chunk of request.setEncoding("utf8")) {
    text += chunk;
    if (text.length > LARGEST_BODY) return undefined;
  }
  try {
    const body = JSON.parse(text || "{}");
    return body?.constructor === Object ? body : undefined;
  } catch {
    return undefined;
  }
}

/** Serves the routes that the keeper names, and passes each request on to it. Returns the way to name them. */
export function offerRoutes(ctx, link, bootId) {
  let fiber;
  const guarded = (connection, path, method) => async (request, response) => {
    // A bare route has no check of its own, so it borrows the one that guards the harness's API.
    const rejection = connection.requestRejection(request);
    if (rejection) return respond(response, rejection, { error: "refused" });
    if (request.method !== method) return respond(response, 405, { error: `use ${method}` });
    const body = await readBody(request);
    if (!body) return respond(response, 400, { error: "the body must be a JSON object of at most 8 KiB" });
    try {
      const answer = await link.ask("http", { path, body });
      respond(response, answer.status, answer.body);
    } catch (error) {
      respond(response, error.refused ? 400 : 503, { error: error.message });
    }
  };
  return (routes) => {
    fiber ??= ctx.inject(["webServer", "connection"], (inner) => {
      const handlers = Object.entries(routes).map(([path, method]) => [path, guarded(inner.connection, path, method)]);
      handlers.push(["/__dsh_health", (_request, response) => respond(response, 200, { token: bootId })]);
      for (const [path, handler] of handlers) {
        try {
          inner.effect(() => inner.webServer.register({ kind: "exact", path, handler }));
        } catch {
          // A community plugin has this route already.
        }
      }
    });
  };
}
