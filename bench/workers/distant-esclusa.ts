import { env } from "cloudflare:workers";
import { esclusa, Limiter as RealLimiter } from "../../src/index.ts";
import { Hono } from "./hono-5.ts";
import { distantObject, distantWorker } from "./world.ts";

const policy = JSON.parse(env.POLICY);
const estimate = policy.routes[0].cost?.money;
const headers = estimate ? { "Esclusa-Cost": `money=${estimate - 1}` } : undefined;

export class Limiter extends distantObject(RealLimiter) {}
export default distantWorker(
  new Hono()
    .use(esclusa({ policy, account: (c) => c.req.header("x-api-key") }))
    .get("*", (c) => c.text("ok", 200, headers)),
);
