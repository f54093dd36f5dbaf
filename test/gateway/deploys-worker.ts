// Runs many gateways in one Worker, each with the memory of an isolate of its own, and counts their
// KV writes. The headers `x-isolate` and `x-file` name a gateway and give its policy file.
import { createGateway } from "../../src/gateway/gateway.ts";
import { withProbe } from "../support/probe.ts";

export { Directory, Limiter } from "../support/probe.ts";

const isolates = new Map();
let writes = 0;

function watched(kv: KVNamespace, fault: string | null) {
  return {
    async get(key, type) {
      if (fault === "failed-read") throw new Error("injected: KV is down");
      if (fault === "slow-read") await scheduler.wait(400);
      return kv.get(key, type);
    },
    put(key, value, options) {
      if (key === "policy") writes++;
      return kv.put(key, value, options);
    },
    delete: (key) => kv.delete(key),
  };
}

export default withProbe({
  async fetch(request, env, ctx) {
    if (request.url.endsWith("/__kv")) {
      const entry = await request.text();
      if (entry === "null") await env.CACHE.delete("policy");
      else if (entry) await env.CACHE.put("policy", entry);
      return Response.json({ writes, entry: await env.CACHE.get("policy", "json") });
    }
    const name = request.headers.get("x-isolate");
    if (!isolates.has(name)) isolates.set(name, createGateway(decodeURIComponent(request.headers.get("x-file"))));
    return isolates.get(name).fetch(request, { ...env, CACHE: watched(env.CACHE, request.headers.get("x-kv")) }, ctx);
  },
});
