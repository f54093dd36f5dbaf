import { Hono } from "hono";
import { adminApp } from "../../src/admin/admin.ts";
import { definePolicy, esclusa } from "../../src/index.ts";
import { withProbe } from "../support/probe.ts";

export { Directory, Limiter, Traffic } from "../support/probe.ts";

const policy = definePolicy({
  limits: { calls: { type: "quota", limit: 100, period: "total" } },
  routes: [{ paths: ["/write"], limits: ["calls"], scopes: ["write"] }],
});

export default withProbe(
  new Hono()
    .route("/_esclusa", adminApp({ policy }))
    .use(esclusa({ policy, account: (c) => JSON.parse(c.req.header("x-caller")) }))
    .get("/write", (c) => c.text("written"))
    .onError((error, c) => c.text(error.message, 500)),
);
