import { createLimiter, esclusa } from "../../src/index.ts";
import { withProbe } from "../support/probe.ts";

export { Directory, Limiter, Traffic } from "../support/probe.ts";

const limits = {
  rate: { type: "sliding-window", limit: 60, window: "1h" },
  paced: { type: "sliding-window", limit: 1, window: "400ms" },
  slot: { type: "concurrency", limit: 1, ttl: "1s" },
};
const limiter = createLimiter({ limits });
const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const arrived = [];
const passed = [];

const actions = {
  async call({ verb = "limit", name, caller, tag, workMs = 0, waitMs }) {
    if (tag) arrived.push(tag);
    const result = await limiter[verb](name, caller, { waitMs });
    if (tag && result.ok) passed.push(tag);
    await sleep(workMs);
    await result.settle?.();
    return result;
  },
  order: () => ({ arrived, passed }),
  /** Leaves a waiter behind, which the runtime drops when the response is sent. */
  async abandon({ name, caller }) {
    void limiter.limit(name, caller, { waitMs: 60_000 });
    await sleep(50);
    return {};
  },
  construct({ limit, middleware }, env) {
    const policy = { limits: { rate: { ...limits.rate, limit } }, routes: [{ paths: ["/*"], limits: ["rate"] }] };
    if (middleware) esclusa({ policy, account: () => "a" });
    else createLimiter(policy, { namespace: env.LIMITER });
    return {};
  },
  async wrapped({ caller }, { LIMITER }) {
    const namespace = { getByName: (name) => LIMITER.getByName(name), idFromName: (name) => LIMITER.idFromName(name) };
    return createLimiter({ limits }, { namespace }).limit("rate", caller, { cost: { requests: 60 } });
  },
};

export default withProbe({
  async fetch(request, env) {
    try {
      const result = await actions[new URL(request.url).pathname.slice(1)](await request.json(), env);
      return Response.json(result, { status: result.ok === false ? 429 : 200 });
    } catch (error) {
      return new Response(error.message, { status: 500 });
    }
  },
});
