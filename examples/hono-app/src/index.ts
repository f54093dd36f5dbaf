import { definePolicy, esclusa } from "esclusa";
import { adminApp } from "esclusa/admin";
import { type Context, Hono } from "hono";
import { type JwtVariables, jwt } from "hono/jwt";

export { Limiter } from "esclusa";

const policy = definePolicy({
  limits: {
    requests: { type: "sliding-window", limit: 5, window: "1m" },
    credits: { type: "quota", limit: 1000, period: "month" },
  },
  plans: { pro: { requests: { limit: 600 }, credits: { limit: 100_000 } } },
  routes: [{ paths: ["/api/*"], limits: ["requests", "credits"] }],
});

const CANALS = ["Castilla", "Kiel", "Midi", "Panama", "Suez"];

type Env = { Bindings: { JWT_SECRET: string }; Variables: JwtVariables<{ sub: string; plan?: string }> };

const app = new Hono<Env>();

app.route("/_esclusa", adminApp({ policy }));
app.use("/api/*", (c, next) => jwt({ secret: c.env.JWT_SECRET, alg: "HS256" })(c, next));
app.use(
  "/api/*",
  esclusa({
    policy,
    account: (c: Context<Env>) => {
      const { sub, plan } = c.get("jwtPayload");
      return { id: sub, plan };
    },
  }),
);

app.get("/api/search", (c) => {
  const results = CANALS.filter((name) => name.includes(c.req.query("q") ?? ""));
  // One credit for each result, so a search that finds nothing is free.
  c.get("esclusa").setCost({ credits: results.length });
  return c.json({ results });
});

export default app;
