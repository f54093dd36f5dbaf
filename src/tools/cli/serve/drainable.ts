import { randomUUID } from "node:crypto";
import type { WorkerOptions } from "../runtime.ts";

type WaitUntil = (work: Promise<unknown>) => void;

interface Handler {
  fetch(request: Request, env: unknown, context: unknown): Response | Promise<Response>;
}

/**
 * Wraps the Worker so that it can be drained. On SIGTERM workerd waits for open connections but not for
 * `waitUntil`, which is where a request is settled once its client has left.
 *
 * Returns the headers of the request that drains it. From that request on, the Worker turns all others away,
 * and it answers that one when its work is done.
 */
export function makeDrainable({ config: { manifest } }: WorkerOptions): Record<string, string> {
  const main = manifest?.modules[manifest.mainModule];
  if (!manifest || typeof main?.contents !== "string") throw new Error("The Worker has no script");
  const token = randomUUID();
  const counted = `
    import { waitUntil as original } from "cloudflare:workers";
    export * from "cloudflare:workers";
    export const { waitUntil, wrap } = (${countWork})(original, "${token}");`;
  const entry = `
    import { wrap } from "./counted.js";
    import handler from "./${manifest.mainModule}";
    export * from "./${manifest.mainModule}";
    export default wrap(handler);`;
  main.contents = main.contents.replaceAll('from "cloudflare:workers"', 'from "./counted.js"');
  manifest.modules["counted.js"] = { type: "esm", contents: counted };
  manifest.modules["drainable.js"] = { type: "esm", contents: entry };
  manifest.mainModule = "drainable.js";
  return { "Esclusa-Drain": token };
}

/** This function is sent to workerd as text, so it can use nothing else in this file. */
function countWork(original: WaitUntil, token: string): { waitUntil: WaitUntil; wrap(handler: Handler): Handler } {
  const unfinished = new Set<object>();
  let draining = false;

  function waitUntil(work: Promise<unknown>): void {
    unfinished.add(work);
    original(Promise.resolve(work).finally(() => unfinished.delete(work)));
  }

  async function drain(): Promise<Response> {
    draining = true;
    while (unfinished.size > 0) await scheduler.wait(20);
    return new Response(null, { status: 204 });
  }

  const wrap = (handler: Handler): Handler => ({
    async fetch(request, env, context) {
      if (request.headers.get("Esclusa-Drain") === token) return drain();
      if (draining)
        return Response.json({ error: "The gateway is stopping" }, { status: 503, headers: { "Retry-After": "1" } });
      const finish = (): void => void unfinished.delete(request);
      unfinished.add(request);
      // When the client leaves, workerd may drop this call without running `finally`.
      request.signal.addEventListener("abort", finish);
      try {
        return await handler.fetch(request, env, context);
      } finally {
        finish();
      }
    },
  });

  return { waitUntil, wrap };
}
