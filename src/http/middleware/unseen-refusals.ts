import { type Caller, lastRefusalOf, objectName } from "../../core/protocol/commands.ts";
import type { Route } from "../../policy/policy.ts";
import type { Verdict } from "../responses/verdict.ts";
import type { RequestState } from "./request-state.ts";

// An account's object does not see a refusal by an address's limits or by a token's scopes, and it never sees the
// address. The Worker tells it afterwards, so that the account can look up its last refusal.

/** Tells the caller's account of a refusal, unless its object knows all of it already. */
export function reportRefusal(state: RequestState, verdict: Verdict | undefined, caller: Caller | undefined): void {
  if (!verdict || !caller || state.policy.shadow) return;
  const { mainLimits, addressLimits, leastCost } = state.route as Route;
  const byAddress = addressLimits.definitions.length > 0;
  if (verdict.outcome !== "forbidden" && !(verdict.outcome === "refused" && byAddress)) return;
  const { cost = leastCost, amounts, values } = state.priced ?? {};
  const limits = { ...mainLimits, definitions: [...addressLimits.definitions, ...mainLimits.definitions] };
  const last = {
    ...lastRefusalOf({ caller, limits, cost, amounts, values }, state.connection.clock.now()),
    ...(verdict.outcome === "refused" ? { by: verdict.by.name } : { scope: verdict.scope }),
    address: byAddress ? state.address : undefined,
  };
  const object = objectName("account", caller.account);
  state.connection.client.reportRefusal(object, last, caller, state.policy.limiterTimeoutMs);
}
