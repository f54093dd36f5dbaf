// Runs many gateways in one Worker, each with the memory of an isolate of its own, and counts their
// KV writes. It also keeps the limits that the latest call to an object carried.
// The headers `x-isolate` and `x-file` name a gateway and give its policy file.
import { createGateway } from "../../src/gateway/gateway.ts";
import { Limiter as ProbedLimiter, withProbe } from "../support/probe.ts";

export { Directory } from "../support/probe.ts";

const isolates = new Map();
let writes = 0;
let sentLimits = "";

export class Limiter extends ProbedLimiter {
  run(protocol, batch, budgetMs, limits) {
    sentLimits = limits || sentLimits;
    return super.run(protocol, batch, budgetMs, limits);
  }
}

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
    if (request.url.endsWith("/__limits")) return Response.json(JSON.parse(sentLimits.split("\n")[0]));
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
