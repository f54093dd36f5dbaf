import { Hono } from "hono";
import { stream } from "hono/streaming";
import { admin, adminApp } from "../../src/admin/admin.ts";
import { definePolicy, esclusa } from "../../src/index.ts";
import { withProbe } from "../support/probe.ts";

export { Directory, Limiter, Traffic } from "../support/probe.ts";

const policy = definePolicy({
  dialect: "coded",
  limits: {
    rate: { type: "sliding-window", limit: 3, window: "1h" },
    credits: { type: "quota", limit: 100, period: "total" },
    slot: { type: "concurrency", limit: 1 },
    keyed: { type: "sliding-window", limit: 1, window: "1h", per: "key" },
    team: { type: "quota", limit: "unlimited", period: "total", per: "team" },
  },
  plans: { pro: { rate: { limit: 30 } } },
  routes: [
    { paths: ["/api/priced"], limits: ["credits"], cost: { credits: { json: "/n" } } },
    { paths: ["/api/twice", "/api/late"], limits: ["credits"] },
    { paths: ["/api/trial"], anonymous: true },
    { paths: ["/api/keyed"], limits: ["keyed"] },
    { paths: ["/api/team"], limits: ["team"] },
    { paths: ["/api/*"], limits: ["rate", "credits", "slot"] },
  ],
});
const limit = esclusa({
  policy,
  account: async (c) => {
    if (c.req.query("count")) c.header("X-Asked", "once", { append: true });
    return JSON.parse(c.req.header("x-caller") ?? "null");
  },
});

const app = new Hono()
  .route("/_esclusa", adminApp({ policy }))
  .post("/webhook/:account", async (c) =>
    c.json(await admin({ policy, env: c.env }).deposit(c.req.param("account"), await c.req.json())),
  )
  .get("/unbound", (c) =>
    new Hono()
      .use(limit)
      .onError((error, c) => c.text(error.message, 500))
      .request("/api/a", { headers: c.req.raw.headers }, {}),
  )
  .use(async (c, next) => {
    c.header("X-Earlier", "kept");
    if (c.req.query("read-first")) await c.req.json();
    await next();
  })
  .use(limit)
  .get("/api/fetch", (c) => fetch(c.env.ORIGIN, { headers: { "x-status": "201", "x-cost": "credits=4" } }))
  .get("/api/redirect", () => Response.redirect("https://example.com/", 302))
  .get("/api/throw", () => Promise.reject(new Error("broken")))
  .get("/api/stream", (c) =>
    stream(c, async (output) => {
      await output.write("text");
      await output.sleep(50);
      await c.get("esclusa").setCost({ credits: 9 });
    }),
  )
  .get("/api/twice", (c) =>
    stream(c, async (output) => {
      await output.write("text");
      await output.sleep(50);
      for (const credits of [9, 0]) await c.get("esclusa").setCost({ credits });
    }),
  )
  .get("/api/late", async (c) => {
    await fetch(c.env.ORIGIN);
    await c.get("esclusa").setCost({ credits: 50 });
    return c.text("done");
  })
  .post("/api/priced", async (c) => c.json(await c.req.json()))
  .get("/api/*", (c) => {
    const context = c.get("esclusa");
    if (c.req.query("cost")) context.setCost({ credits: Number(c.req.query("cost")) });
    return c.json({ account: context.account, outcome: context.outcome, remaining: context.limits[0]?.remaining });
  })
  .get("/free", (c) => c.text(c.get("esclusa").outcome))
  .onError((error, c) => c.text(error.message, error.status ?? 500));

export default withProbe(app);
