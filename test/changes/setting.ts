import { stringify } from "smol-toml";
import { ownGateway, T0 } from "../support/gateway.ts";
import { clientOf, keptAlive } from "../support/http.ts";

export const [HOUR, DAY] = [3_600_000, 86_400_000];
export const iso = (at) => new Date(at).toISOString();
export const AS_JSON = { "Content-Type": "application/json" };

export const balance = (more) => ({ type: "balance", ...more });
export const quota = (more) => ({ type: "quota", limit: 1000, period: "month", ...more });
export const spend = (more) => ({ type: "spend", limit: 1000, period: "month", ...more });

/** A policy whose one route limits nothing, for tests that need no traffic. */
export const policyOf = (limits, plans = {}) => ({ limits, plans, routes: [{ paths: ["/*"], limits: [] }] });

/** An isolate that runs this file. While the clock stands, only its admin calls make it check the policy again. */
function isolateOf(gateway, name, file) {
  const headers = { "x-isolate": name, "x-file": encodeURIComponent(stringify(file)) };
  const client = clientOf(() => gateway.url, keptAlive);
  const { open } = client;
  return Object.assign(client, {
    open: (path, options) => open(path, { ...options, headers: { ...headers, ...options?.headers } }),
    push: (policy, query = "") => client.must("PUT", `/policy${query}`, policy, AS_JSON),
    tryPush: (policy, query = "") => client.admin("PUT", `/policy${query}`, policy, AS_JSON),
    deposit: ({ path }, limit, amount, id = `${limit}-${amount}`) =>
      client.must("POST", `${path}/deposits`, { id, limit, amount }),
    /** What remains of each of the account's limits. */
    async remaining({ path }) {
      const { limits } = await client.must("GET", path);
      return Object.fromEntries(Object.entries(limits).map(([limit, { remaining }]) => [limit, remaining]));
    },
  });
}

/** A gateway at `T0`, an isolate of its first file, and a way to deploy a file and start an isolate of it. */
export async function deployed(file) {
  const gateway = await ownGateway(file, { entry: "test/gateway/deploys-worker.ts" });
  await gateway.clock(T0);
  let started = 0;
  async function deploy(next) {
    await gateway.deploy(next);
    const isolate = isolateOf(gateway, ++started, next);
    await isolate.admin("GET", "/policy");
    return isolate;
  }
  return { gateway, deploy, first: await deploy(file) };
}

/** The policy with every limit and plan under a longer name, and with `was` unless told otherwise. */
export function renamed(policy, suffix, { was = true } = {}) {
  const table = (entries = {}, change) =>
    Object.fromEntries(Object.entries(entries).map(([name, value]) => [name + suffix, change(value, name)]));
  const former = (name) => (was ? { was: name } : {});
  return {
    ...policy,
    limits: table(policy.limits, ({ was: _, ...limit }, name) => ({ ...limit, ...former(name) })),
    plans: table(policy.plans, ({ was: _, ...plan }, name) => ({ ...table(plan, (each) => each), ...former(name) })),
    routes: policy.routes.map((route) => ({ ...route, limits: route.limits.map((name) => name + suffix) })),
  };
}

/** An answer with those longer names cut back, to compare it with one from before the rename. */
export const without = (suffix, answer) => JSON.parse(JSON.stringify(answer).replaceAll(suffix, ""));
