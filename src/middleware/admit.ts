import type { Context } from "hono";
import QuickLRU from "quick-lru";
import type { Verdict } from "../dialects/verdict.ts";
import type { Identity } from "../identity/keys.ts";
import { type Admit, type Caller, objectName } from "../ledger/commands.ts";
import { type Decision, overloaded, type Unavailable } from "../ledger/decision.ts";
import { limiterOf } from "../limiter/bindings.ts";
import { OpenRequest } from "../limiter/open-request.ts";
import { canChange, type Limits } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import type { LimitStatus } from "../limits/status.ts";
import { fixedPrice, priceRequest, requestValues } from "../meter/request.ts";
import { readsBody, Unreadable } from "../meter/values.ts";
import type { Candidate } from "../policy/match.ts";
import type { Policy, Route } from "../policy/policy.ts";
import { mayCount } from "./new-addresses.ts";
import { meterRequestBody } from "./request-body.ts";
import type { RequestState } from "./request-state.ts";

export interface IdentityHooks {
  /** Finds the caller. With `fresh`, the account's object has just disowned the key that was found. */
  identify(c: Context, policy: Policy, fresh: boolean): Identity | Promise<Identity>;
  /** Whether `identify` bounds its own work under a flood. */
  rationsLookUps: boolean;
}

/** Accounts last seen suspended, which an outage must not let back in. */
const suspended = new QuickLRU<string, true>({ maxSize: 1000 });

type Candidates = [Candidate, ...Candidate[]];

/** Takes a matched request through its limits. Returns why it may not pass, if it may not. */
export async function admit(
  c: Context,
  state: RequestState,
  candidates: Candidates,
  hooks: IdentityHooks,
): Promise<Verdict | undefined> {
  const { identify } = hooks;
  state.route = candidates[0].route;
  state.priced = fixedPrice(candidates[0]);
  let found: Identity | Promise<Identity> | undefined;
  const identifyOnce = (): Identity | Promise<Identity> => {
    found ??= identify(c, state.policy, false);
    return found;
  };
  // Told only after the address has paid and the key is checked, or bad bodies would let keys be guessed for free.
  let unreadable: Verdict | undefined;
  const byAddress = candidates.flatMap(({ route }) => route.addressLimits.definitions);
  // An app's own look-up may be costly, so it never runs before the address has paid.
  const identifyEarly = hooks.rationsLookUps && candidates.every(({ route }) => !route.public);
  const earlyCaller = async (): Promise<Caller | undefined> => {
    const identity = identifyEarly ? await identifyOnce() : undefined;
    return identity?.outcome === "known" ? identity.caller : undefined;
  };
  if (byAddress.length > 0 && (await mayCount(state.address, async () => (await earlyCaller())?.account))) {
    if (!state.priced && !sameForAddress(candidates)) {
      // The address can pay only once the request is read. One that is sure to be refused is not read.
      let worthReading = true;
      if (requestValues(candidates).some(readsBody)) {
        worthReading = await addressHasRoom(c, state, candidates);
        if (worthReading) state.caller = await earlyCaller();
        worthReading &&= !identifyEarly || state.caller !== undefined;
      }
      unreadable = worthReading ? await read(c, state, candidates) : overloaded("the address had no room");
    }
    const { addressLimits } = state.route;
    const object = objectName("ip", state.address);
    const verdict = addressLimits.definitions.length > 0 && judge(state, await ask(c, state, object, addressLimits));
    if (verdict) return verdict;
  } else if (byAddress.some(({ shadow }) => !shadow)) return overloaded("too many new addresses are calling");
  if (!state.priced && candidates.some(({ route }) => route.public)) unreadable ??= await read(c, state, candidates);
  if (state.route.public) {
    if (unreadable || state.route.mainLimits.definitions.length === 0) return unreadable;
    return judge(state, await ask(c, state, objectName("platform"), state.route.mainLimits));
  }

  for (let fresh = false; ; fresh = true) {
    const identity = await (fresh ? identify(c, state.policy, true) : identifyOnce());
    if (identity.outcome !== "known") return fresh ? { outcome: "unauthorized" } : identity;
    const { caller } = identity;
    state.caller = caller;
    if (!state.priced) unreadable ??= await read(c, state, candidates);
    if (unreadable) return unreadable;
    const decision = await ask(c, state, objectName("account", caller.account), state.route.mainLimits, caller);
    if (decision.outcome === "suspended") suspended.set(caller.account, true);
    else if (decision.outcome !== "unavailable") suspended.delete(caller.account);
    // The key may have been erased, and imported for another account, since it was cached.
    if (decision.outcome !== "unauthorized" || fresh) return judge(state, decision);
  }
}

/** Whether the address pays the same whichever route the request turns out to take, and whatever it asks for. */
function sameForAddress(candidates: Candidates): boolean {
  const terms = candidates.map(({ route }) => route.addressTerms);
  return terms.every((each) => each !== undefined && each === terms[0]);
}

/** Whether the cheapest request for any of these routes would fit the address's limits. It spends nothing. */
async function addressHasRoom(c: Context, state: RequestState, candidates: Candidates): Promise<boolean> {
  const answers = candidates.map(({ route }) =>
    limiterOf(c.env).ask(
      objectName("ip", state.address),
      { op: "check", id: state.requestId, limits: route.addressLimits, cost: route.leastCost },
      state.policy.limiterTimeoutMs,
    ),
  );
  return (await Promise.all(answers)).some((answer) => answer.outcome !== "refused");
}

/** Gives the visit its route and order, or says why it cannot. */
async function read(c: Context, state: RequestState, candidates: Candidate[]): Promise<Verdict | undefined> {
  try {
    state.priced = await priceRequest(c.req.raw, candidates, (pointers) => meterRequestBody(c, state, pointers));
    state.route = state.priced.route;
    return undefined;
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { outcome: "unreadable", status: error.status, cause: error.message };
  }
}

async function ask(
  c: Context,
  state: RequestState,
  object: string,
  limits: Limits,
  caller?: Caller,
): Promise<Decision> {
  const { requestId: id, policy, priced } = state;
  const { hold, leastCost } = state.route as Route;
  const command: Admit = { op: "admit", id, limits, cost: priced?.cost ?? leastCost, caller };
  if (hold && caller) command.hold = { kind: hold.kind, ttlMs: hold.ttlMs, onExpiry: hold.onExpiry };
  const client = limiterOf(c.env);
  const decision = await client.admit(object, command, policy.limiterTimeoutMs);
  if (decision.outcome === "admitted" && (command.hold || limits.definitions.some(canChange))) {
    state.openRequests.push(new OpenRequest(client, object, command, decision, policy.limiterTimeoutMs));
  }
  return decision;
}

function judge(state: RequestState, decision: Decision): Verdict | undefined {
  if (decision.outcome === "unavailable") return failOpen(state, decision) ? undefined : decision;
  if (!("limits" in decision)) return decision;
  const earlier = state.limits;
  state.limits = earlier.length > 0 ? earlier.concat(decision.limits) : decision.limits;
  for (const by of decision.limits) {
    if (by.over && by.shadow) state.logVerdict("shadow_refusal", { outcome: "refused", by, waitMs: by.waitMs });
  }
  if (decision.outcome === "admitted") return undefined;
  // The address has paid for this request, and must have room for the next one too.
  const waits = earlier.filter(({ type, shadow }) => isRate(type) && !shadow).map(({ waitMs }) => waitMs);
  return {
    outcome: "refused",
    by: decision.limits.find(({ name }) => name === decision.by) as LimitStatus,
    waitMs: Math.max(decision.waitMs, ...waits),
    message: state.policy.limits.get(decision.by)?.message,
  };
}

function failOpen(state: RequestState, decision: Unavailable): boolean {
  if (!state.route?.failsOpen || decision.overloaded || suspended.has(state.account ?? "")) return false;
  state.outcome = "failed-open";
  state.logVerdict("fail_open", decision);
  return true;
}
