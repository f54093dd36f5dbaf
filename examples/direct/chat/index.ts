import { createLimiter } from "esclusa";

export { Limiter } from "esclusa";

const limiter = createLimiter({
  limits: { messages: { type: "token-bucket", limit: 5, window: "1m" } },
});

export default {
  fetch(request: Request): Response {
    // The Worker that calls this one has authenticated the user. Never trust this parameter from the public.
    const user = new URL(request.url).searchParams.get("user");
    if (!user) return new Response("Unauthorized", { status: 401 });
    if (request.headers.get("Upgrade") !== "websocket") return new Response("Expected a WebSocket", { status: 426 });

    const { 0: client, 1: server } = new WebSocketPair();
    server.accept();
    server.addEventListener("message", async ({ data }) => {
      // All of a user's sockets share one count.
      const { ok, reason, retryAfterMs } = await limiter.limit("messages", user);
      server.send(JSON.stringify(ok ? { echo: data } : { error: reason, retryAfterMs }));
    });
    return new Response(null, { status: 101, webSocket: client });
  },
};
