// Runs many gateways in one Worker, each with the memory of an isolate of its own, and counts the
// writes of the policy to KV. It also keeps the limits that the latest call to an object carried.
// The header `x-isolate` names a gateway, and `x-file` may give it a policy file of its own.
import policy from "../../policy.toml";
import { createApp } from "../../src/gateway/gateway.ts";
import { POLICY_COPY } from "../../src/objects/directory/commands.ts";
import { Directory as ProbedDirectory, Limiter as ProbedLimiter, withProbe } from "../support/probe.ts";

export { Traffic } from "../support/probe.ts";

const isolates = new Map();
let writes = 0;
let sentLimits = "";

export class Limiter extends ProbedLimiter {
  run(protocol, batch, budgetMs, limits) {
    sentLimits = limits || sentLimits;
    return super.run(protocol, batch, budgetMs, limits);
  }
}

export class Directory extends ProbedDirectory {
  constructor(ctx, env) {
    super(ctx, { ...env, CACHE: watched(env.CACHE, null) });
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
      if (key === POLICY_COPY) writes++;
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
      if (entry === "null") await env.CACHE.delete(POLICY_COPY);
      else if (entry) await env.CACHE.put(POLICY_COPY, entry);
      return Response.json({ writes, entry: await env.CACHE.get(POLICY_COPY, "json") });
    }
    const name = request.headers.get("x-isolate");
    const file = request.headers.get("x-file");
    if (!isolates.has(name)) isolates.set(name, createApp(file ? decodeURIComponent(file) : policy));
    return isolates.get(name).fetch(request, { ...env, CACHE: watched(env.CACHE, request.headers.get("x-kv")) }, ctx);
  },
});
