import { DurableObject } from "cloudflare:workers";
import { Hono } from "./hono-5.ts";

export class Limiter extends DurableObject {
  nothing() {}
}

export default new Hono()
  .get("/bare", (c) => c.text("ok"))
  .get("/call", async (c) => {
    await c.env.LIMITER.getByName(c.req.header("x-api-key")).nothing();
    return c.text("ok");
  })
  .get("/proxy", (c) => fetch(new Request(c.env.ORIGIN, c.req.raw)));
