import { esclusa } from "../../src/index.ts";
import { Hono } from "./hono-5.ts";
import { policy } from "./policy.ts";

export { Limiter } from "../../src/index.ts";

export default new Hono()
  .use(esclusa({ policy, account: (c) => c.req.header("x-api-key") }))
  .get("*", (c) => c.text("ok"));
