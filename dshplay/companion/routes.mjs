// The routes that the page and scripts call. The keeper answers all but the health route and the page's own files.
import fs from "node:fs/promises";

const PAGE_FILES = new URL("page/", import.meta.url);
const TYPES = { mjs: "text/javascript", css: "text/css" };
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

/** Serves /__dshplay/ATTEMPT/NAME from page/. client.js says what the attempt is for. */
async function servePageFile(request, response, refusal) {
  if (refusal) return respond(response, refusal, { error: "refused" });
  const [, name, extension] = /\/__dshplay\/\d+\/([a-z-]+\.(mjs|css))$/.exec(request.url) ?? [];
  const content = name && (await fs.readFile(new URL(name, PAGE_FILES)).catch(() => undefined));
  if (!content) return respond(response, 404, { error: "there is no such file" });
  response.writeHead(200, { "content-type": `${TYPES[extension]}; charset=utf-8`, "cache-control": "no-store" });
  response.end(content);
}

/** Serves the page's files. Returns `offer(methods)`, which serves the health route and each new path in `methods`. */
export function routeOffer(web, link, bootId) {
  web.serve([{ path: "/__dshplay", isPrefix: true, handle: servePageFile }]);
  const health = { path: "/__dsh_health", isPublic: true, handle: (_request, response) => respond(response, 200, { token: bootId }) };
  const offered = new Set();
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
    const routes = [...Object.entries(methods).map(([path, method]) => ({ path, handle: passOn(path, method) })), health];
    const fresh = routes.filter(({ path }) => !offered.has(path));
    for (const { path } of fresh) offered.add(path);
    if (fresh.length) web.serve(fresh);
  };
}
