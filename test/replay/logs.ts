import { parse } from "smol-toml";
import { compilePolicy } from "../../src/policy/compile.ts";
import { replay } from "../../src/tools/replay/replay.ts";
import { fileOf } from "../cli/operator.ts";

export const T = Date.UTC(2024, 2, 15, 10);

/** A policy with one route for every path, which has all these limits. */
export const policyOf = (limits, route = {}) => ({
  limits,
  routes: [{ paths: ["/*"], limits: Object.keys(limits), ...route }],
});

export const TWO_A_MINUTE = policyOf({ rate: { type: "sliding-window", limit: 2, window: "1m" } });

export async function replayed(contents, policy = TWO_A_MINUTE, options = {}) {
  const compiled = compilePolicy(typeof policy === "string" ? parse(policy) : policy);
  return replay(await fileOf(contents), [{ name: "policy", policy: compiled }], options);
}

export const csvOf = (rows) => [Object.keys(rows[0]), ...rows.map(Object.values)].join("\n");
