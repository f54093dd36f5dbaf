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
  .all("/proxy", (c) => fetch(new Request(c.env.ORIGIN, c.req.raw)))
  .all("/relay", async (c) => {
    const response = await fetch(new Request(c.env.ORIGIN, c.req.raw));
    const reader = response.body.getReader();
    const pull = async (controller) => {
      const { done, value } = await reader.read();
      if (done) controller.close();
      else controller.enqueue(value);
    };
    return new Response(new ReadableStream({ pull }), response);
  });
