import { DurableObjectStore } from "@hono-rate-limiter/cloudflare";
import { Hono } from "hono";
import { rateLimiter } from "hono-rate-limiter";

export { DurableObjectRateLimiter as Limiter } from "@hono-rate-limiter/cloudflare";

/** Made once for the isolate, which is the cheapest way to use it. */
function limiter(limit, prefix) {
  let made;
  return (c, next) => {
    made ??= rateLimiter({
      windowMs: 60_000,
      limit,
      keyGenerator: (c) => c.req.header("x-api-key"),
      store: new DurableObjectStore({ namespace: c.env.LIMITER, prefix }),
    });
    return made(c, next);
  };
}

export default new Hono()
  .use("/flood", limiter(60, "flood:"))
  .use("/open", limiter(10_000_000, "open:"))
  .get("*", (c) => c.text("ok"));
