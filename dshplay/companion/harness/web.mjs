// The harness's web server: routes on it, and the address that logs a person in.

/** The status with which to refuse a request that is not the owner's. Undefined for the owner. */
export function refusalOf(connection, request, peer) {
  // Up to 0.2.2-rc.2 a route has no check of its own, and borrows the one that guards the harness's API.
  if (connection.requestRejection) return connection.requestRejection(request);
  // Since then the server demands a login and passes on who it is, which need not be the owner.
  const admitted = peer ? { peer } : connection.admit?.(request);
  if (admitted?.peer?.principal?.kind === "owner") return undefined;
  return admitted?.rejection ?? 403;
}

export function loginUrl(ctx) {
  const server = ctx.get("webServer");
  if (!server) return undefined;
  const host = server.host?.includes(":") ? `[${server.host}]` : (server.host ?? "127.0.0.1");
  const base = `${server.protocol?.replace(":", "") ?? "http"}://${host}:${server.port}`;
  const connection = ctx.get("connection");
  if (connection?.authenticatedUrl) return connection.authenticatedUrl(base);
  const entries = [];
  ctx.emit(server, "webserver/entry-url", base, entries);
  return (entries.find(({ open }) => open) ?? entries[0])?.url;
}

export function web(ctx) {
  return {
    loginUrl: () => loginUrl(ctx),

    /** Each route is `{ path, isPrefix, isPublic, handle(request, response, refusal) }`. */
    serve(routes) {
      ctx.inject(["webServer", "connection"], (inner) => {
        for (const { path, isPrefix, isPublic, handle } of routes) {
          const handler = (request, response, peer) => handle(request, response, isPublic ? undefined : refusalOf(inner.connection, request, peer));
          try {
            inner.effect(() => inner.webServer.register({ kind: isPrefix ? "prefix" : "exact", path, handler, auth: isPublic ? "anonymous" : "required" }));
          } catch {
            // A community plugin has this route already.
          }
        }
      });
    },
  };
}
