import { DurableObject } from "cloudflare:workers";
import { Hono } from "./hono-5.ts";

export class Limiter extends DurableObject {
  nothing() {}

  /** As long as the head row of an account with a few requests a second. */
  write() {
    this.ctx.storage.kv.put("head", `${Date.now()}`.repeat(400));
  }
}

let batch;

/** Waits for one call, which the requests that arrive together share. */
function shareCall({ env, executionCtx }, method = "nothing") {
  const { promise, resolve } = Promise.withResolvers();
  const lead = async () => {
    await scheduler.wait(0);
    const waiting = batch;
    batch = undefined;
    await env.LIMITER.getByName("shared")[method]();
    for (const answer of waiting) answer();
  };
  // Without a timer, the runtime would take a request that waits for another as hung.
  const timer = setTimeout(resolve, 2000);
  executionCtx.waitUntil(batch ? promise : lead());
  batch ??= [];
  batch.push(resolve);
  return promise.then(() => clearTimeout(timer));
}

/** A middleware that counts nothing, but reads the key and sets a limiter's headers. */
const hollow = (decide) => async (c, next) => {
  c.req.header("x-api-key");
  await decide?.(c);
  await next();
  const { headers } = c.res;
  headers.set("X-Request-Id", "req_01a30ad3c1007d018f4c363608ec920f");
  for (const name of ["X-RateLimit-Limit", "X-RateLimit-Remaining"]) headers.set(name, "10000000");
  headers.set("Cache-Control", "private");
};

/** The least that a slot takes: a stored row before the handler, and another once the body is known to have ended. */
async function hollowSlot(c, next) {
  await shareCall(c, "write");
  await next();
  const reader = c.res.body.getReader();
  const { value } = await reader.read();
  await reader.read();
  await shareCall(c, "write");
  const response = new Response(value.slice(), c.res);
  c.res = undefined;
  c.res = response;
}

export default new Hono()
  .get("/bare", (c) => c.text("ok"))
  .get("/call", async (c) => {
    await c.env.LIMITER.getByName(c.req.header("x-api-key")).nothing();
    return c.text("ok");
  })
  .get("/headers", hollow(), (c) => c.text("ok"))
  .get("/batched", hollow(shareCall), (c) => c.text("ok"))
  .get("/slot", hollow(), hollowSlot, (c) => c.text("ok"))
  .get(
    "/row",
    hollow((c) => c.env.LIMITER.getByName(c.req.header("x-api-key")).write()),
    (c) => c.text("ok"),
  )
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
