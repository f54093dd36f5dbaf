import { Hono } from "hono";
import { stream } from "hono/streaming";
import { adminApp } from "../../src/admin/admin.ts";
import { definePolicy, esclusa } from "../../src/index.ts";
import { withProbe } from "../support/probe.ts";

export { Directory, Limiter, Traffic } from "../support/probe.ts";

const policy = definePolicy({
  limits: {
    money: { type: "spend", limit: "unlimited", period: "total" },
    credits: { type: "quota", limit: "unlimited", period: "total" },
    weight: { type: "sliding-window", per: "ip", unit: "tokens", limit: 2, window: "1h" },
  },
  routes: [
    { paths: ["/paid"], limits: ["money"], cost: { money: 10 }, refund_on: ["4xx"] },
    { paths: ["/bytes"], limits: ["credits"], cost: { credits: { estimate: 9999, actual: { body: "bytes" } } } },
    { paths: ["/lazy"], limits: ["credits"], cost: { credits: { json: "/max_tokens" } } },
    { paths: ["/weighed"], limits: ["weight"], cost: { tokens: { json: "/max_tokens" } } },
  ],
});
let lookUps = 0;
const account = (c) => {
  lookUps++;
  return c.req.header("x-api-key");
};

const app = new Hono()
  .route("/_esclusa", adminApp({ policy }))
  .get("/look-ups", (c) => c.json(lookUps))
  .use(esclusa({ policy, account }))
  .post("/lazy", (c) =>
    stream(c, async (output) => {
      await output.write("read ");
      await fetch(c.env.ORIGIN);
      await output.write(String((await c.req.arrayBuffer()).byteLength));
    }),
  )
  .all("*", (c) => fetch(c.env.ORIGIN, c.req.raw));

export default withProbe(app);
