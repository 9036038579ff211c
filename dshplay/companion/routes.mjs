// The routes that the page and scripts call. The keeper answers all but the health route.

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

/** Returns `offer(methods)`, which serves each path in `methods`. Only its first call counts. */
export function routeOffer(web, link, bootId) {
  let isOffered = false;
  const passOn = (path, method) => async (request, response, refusal) => {
    if (refusal) return respond(response, refusal, { error: "refused" });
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
  return (methods) => {
    if (isOffered) return;
    isOffered = true;
    const health = { path: "/__dsh_health", isPublic: true, handle: (_request, response) => respond(response, 200, { token: bootId }) };
    web.serve([...Object.entries(methods).map(([path, method]) => ({ path, handle: passOn(path, method) })), health]);
  };
}
