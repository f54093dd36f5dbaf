import { type Context, Hono } from "hono";
import { createLimiter, definePolicy, esclusa } from "../../../src/index.ts";

type Env = { Variables: { user: string } };
const policy = definePolicy({
  limits: { calls: { type: "sliding-window", limit: 1, window: "1m" } },
  routes: [{ paths: ["/*"], limits: ["calls"] }],
});

new Hono<Env>()
  .use(esclusa({ limit: 1, window: "1m" }))
  .use(esclusa({ limit: 1, window: "1m", key: (c) => c.req.header("user") }))
  .use(esclusa({ limit: 1, window: "1m", burst: 2, key: async (c: Context<Env>) => c.get("user") }))
  .use(esclusa({ policy, account: (c) => ({ id: c.get("user"), limits: { calls: { limit: 50 } } }) }));
// @ts-expect-error: no window
esclusa({ limit: 1 });
// @ts-expect-error: both forms
esclusa({ limit: 1, window: "1m", policy, account: () => "a" });

const limiter = createLimiter(policy);
export const response = new Response(null, await limiter.limit("calls", "a", { limit: 5, window: "1m" }));
// @ts-expect-error: a misspelt name
await limiter.limit("calls", { id: "a", limits: { clals: { limit: 5 } } });
// @ts-expect-error: a misspelt name
await limiter.reset("clals", "a");
// @ts-expect-error: no such field
await limiter.limit("calls", { id: "a", limit: 5 });
