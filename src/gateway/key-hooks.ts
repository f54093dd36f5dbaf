import type { Context } from "hono";
import type { Caller } from "../core/protocol/commands.ts";
import type { Barred, Decision, Forbidden, Unavailable } from "../core/protocol/decision.ts";
import { hasExpired, missingScope, VOID_TERMS } from "../core/settings/keys.ts";
import type { KeyHooks } from "../http/middleware/admit.ts";
import type { RequestState } from "../http/middleware/request-state.ts";
import { credentialOf } from "../identity/credential.ts";
import type { Identity, Known } from "../identity/keys.ts";
import type { Policy } from "../policy/policy.ts";
import { RecentMap } from "../runtime/recent-map.ts";

/**
 * The callers last seen, by credential. An address is refused before its caller is looked up, and a look-up then would
 * make a flood cost more.
 */
class RecentCallers {
  readonly callers = new RecentMap<string, Caller>(250);
}

/** `lookUpAgain` finds a caller without the caches. */
export function keyHooks(lookUpAgain: (c: Context, policy: Policy) => Identity | Promise<Identity>): KeyHooks {
  return {
    async decide(c, state, cached, ask) {
      let [identity, decision] = [cached, await ask(cached)];
      if (decision.outcome === "unauthorized") {
        // The key may have been erased, and imported for another account, since it was cached. A token's account may
        // be new.
        const again = await lookUpAgain(c, state.policy);
        if (again.outcome === "known") [identity, decision] = [again, await ask(again)];
        else if (identity.caller.token) return again;
      }
      if (decision.outcome === "admitted" && decision.keyTerms) identity.keyTerms = decision.keyTerms;
      if (decision.outcome === "unauthorized") identity.keyTerms = VOID_TERMS;
      else if (state.route?.addressLimits.definitions.length) remember(c, state, identity.caller);
      return decision.outcome === "unavailable" ? whileDown(state, identity, decision) : decision;
    },
    barred,
    recall: (c, { connection, policy }) =>
      connection.recent(RecentCallers).callers.get(credentialOf(c.req.raw, policy.identity) ?? ""),
  };
}

function remember(c: Context, { connection, policy }: RequestState, caller: Caller): void {
  const credential = credentialOf(c.req.raw, policy.identity);
  if (credential) connection.recent(RecentCallers).callers.set(credential, caller);
}

/** Keeps to what the object last said of a key, while the object is down and requests could pass. */
async function whileDown(state: RequestState, identity: Known, decision: Unavailable): Promise<Decision> {
  if (!(state.route?.failsOpen || state.policy.shadow)) return decision;
  if (!decision.overloaded && !barred(state, identity)) await identity.recheck?.(state.policy.limiterTimeoutMs);
  return barred(state, identity) ?? decision;
}

function barred({ route, connection }: RequestState, { keyTerms = {} }: Known): Barred | Forbidden | undefined {
  if (hasExpired(keyTerms, connection.clock.now())) return { outcome: "unauthorized" };
  const scope = missingScope(keyTerms, route?.scopes);
  return scope === undefined ? undefined : { outcome: "forbidden", scope };
}
