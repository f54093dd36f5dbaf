import { compilePolicy } from "../../policy/compile.ts";
import type { Policy } from "../../policy/policy.ts";
import type { PolicyDocument } from "../../policy/schema.ts";
import { ALARM_AFTER_MS, EXACT_LIMIT, LIMITS, MONEY, RETRY_WINDOW_S } from "./contract.ts";

export const HOLD = { kind: "verify", id: "job", header: "x-job" } as const;

/** It has no period, no alert and no charge by estimate, so its account never makes an event. */
const DOCUMENT: PolicyDocument = {
  dialect: "standard",
  // The first call to a new object is slow. The command compares the latency with the real policy's timeout.
  limiter_timeout: "10s",
  limits: {
    [LIMITS.latency]: { type: "sliding-window", limit: 100, window: "1h" },
    [LIMITS.exact]: { type: "sliding-window", limit: EXACT_LIMIT, window: "1h" },
    [LIMITS.retry]: { type: "token-bucket", limit: 1, window: `${RETRY_WINDOW_S}s` },
    [LIMITS.hold]: { type: "balance" },
    [LIMITS.alarm]: { type: "token-bucket", limit: 1, window: `${ALARM_AFTER_MS}ms` },
  },
  routes: [
    { paths: ["/latency"], limits: [LIMITS.latency] },
    { paths: ["/exact"], limits: [LIMITS.exact] },
    { paths: ["/retry"], limits: [LIMITS.retry] },
    {
      paths: ["/hold"],
      limits: [LIMITS.hold],
      cost: { money: MONEY.held },
      hold: { kind: HOLD.kind, id: { header: HOLD.header }, ttl: "10m", on_expiry: "refund" },
    },
  ],
};

let compiled: Policy | undefined;

/** The policy of every trial. It takes only the region from the one in force, so that its objects are as far away. */
export function trialPolicy(region: Policy["region"]): Policy {
  if (!compiled || compiled.region !== region) compiled = compilePolicy({ ...DOCUMENT, region }, 1);
  return compiled;
}
