import type { Context } from "hono";
import { type Caller, objectName } from "../../core/protocol/commands.ts";
import {
  type Barred,
  type Decision,
  type Forbidden,
  overloaded,
  type Unavailable,
} from "../../core/protocol/decision.ts";
import { hasExpired, missingScope, VOID_TERMS } from "../../core/settings/keys.ts";
import { NewAddresses, TOO_MANY_ADDRESSES } from "../../edge/new-addresses.ts";
import { withNumbers } from "../../edge/own-numbers.ts";
import type { Identity, Known } from "../../identity/keys.ts";
import type { Candidate } from "../../policy/match.ts";
import type { Policy, Route } from "../../policy/policy.ts";
import { fixedPrice, type Pricing, priceRequest, requestValues } from "../metering/request.ts";
import { readsBody, Unreadable } from "../metering/values.ts";
import type { Verdict } from "../responses/verdict.ts";
import { ask } from "./questions.ts";
import { meterRequestBody } from "./request-body.ts";
import type { RequestState } from "./request-state.ts";
import { recallCaller, rememberCaller, reportRefusal } from "./unseen-refusals.ts";

export interface AdmissionHooks {
  /** Finds the caller. `fresh` asks it to skip its caches, because the account's object has rejected the cached key. */
  identify(c: Context, policy: Policy, fresh: boolean): Identity | Promise<Identity>;
  /** Whether `identify` bounds its own work under a flood. */
  rationsLookUps: boolean;
  /** The APIs that routes may name in `usage`. */
  apis: Pricing["apis"];
  /** Hears of a request once its caller and its price are known, and may turn it away before it spends anything. */
  screen?(state: RequestState): Verdict | undefined | Promise<Verdict | undefined>;
}

type Candidates = [Candidate, ...Candidate[]];

/** Takes a matched request through its limits. Returns why it may not pass, if it may not. */
export async function admit(
  c: Context,
  state: RequestState,
  candidates: Candidates,
  hooks: AdmissionHooks,
): Promise<Verdict | undefined> {
  const { identify } = hooks;
  state.route = candidates[0].route;
  state.priced = fixedPrice(candidates[0]);
  const hasAddressLimits = candidates.some(({ route }) => route.addressLimits.definitions.length > 0);
  const address = hasAddressLimits ? await admitAddress(c, state, candidates, hooks) : undefined;
  if (address?.verdict) return address.verdict;
  // A bad body is reported only after the address has paid and the key is checked. Otherwise it would make guessing
  // keys free.
  let unreadable = address?.unreadable;
  if (!state.priced && candidates.some(({ route }) => route.public))
    unreadable ??= await read(c, state, candidates, hooks);
  if (state.route.public) {
    const verdict = unreadable ?? (hooks.screen && (await hooks.screen(state)));
    if (verdict || state.route.mainLimits.definitions.length + state.route.valueLimits.length === 0) return verdict;
    return state.judge(await ask(state, objectName("platform"), state.route.mainLimits));
  }

  const found = address?.identity ?? identify(c, state.policy, false);
  let identity = found instanceof Promise ? await found : found;
  if (identity.outcome !== "known") return identity;
  state.caller = identity.caller;
  if (!state.priced) unreadable ??= await read(c, state, candidates, hooks);
  // A policy in shadow forwards an unreadable request, and no object will have checked its key.
  if (unreadable) return (state.policy.shadow && barredByTerms(state, identity)) || unreadable;
  const screened = hooks.screen && (await hooks.screen(state));
  if (screened) return screened;
  let decision = await askAccount(state, identity);
  if (decision.outcome === "unauthorized") {
    // The key may have been erased, and imported for another account, since it was cached. A token's account may be
    // new.
    const again = await identify(c, state.policy, true);
    if (again.outcome === "known") [identity, decision] = [again, await askAccount(state, again)];
    else if (identity.caller.token) return again;
  }
  if (decision.outcome === "admitted" && decision.keyTerms) identity.keyTerms = decision.keyTerms;
  if (decision.outcome === "unauthorized") identity.keyTerms = VOID_TERMS;
  const verdict = state.judge(
    decision.outcome === "unavailable" ? await whileDown(state, identity, decision) : decision,
  );
  // An app's own look-up may go by more than the credential, so its callers cannot be remembered by that.
  if (hasAddressLimits && hooks.rationsLookUps && decision.outcome !== "unauthorized") rememberCaller(c, state);
  reportRefusal(state, verdict, state.caller);
  return verdict;
}

/** What came of a request's limits per address. `identity` is set if the caller had to be looked up for them. */
interface AddressOutcome {
  verdict?: Verdict;
  unreadable?: Verdict;
  identity?: Identity;
}

async function admitAddress(
  c: Context,
  state: RequestState,
  candidates: Candidates,
  hooks: AdmissionHooks,
): Promise<AddressOutcome> {
  const outcome: AddressOutcome = {};
  // An app's own look-up may be costly, so it never runs before the address has paid.
  const identifyEarly = hooks.rationsLookUps && candidates.every(({ route }) => !route.public);
  const earlyCaller = async (): Promise<Caller | undefined> => {
    if (identifyEarly) outcome.identity ??= await hooks.identify(c, state.policy, false);
    return outcome.identity?.outcome === "known" ? outcome.identity.caller : undefined;
  };
  const addresses = state.connection.throttle(NewAddresses);
  if (!(await addresses.mayCount(state.address, async () => (await earlyCaller())?.account))) {
    const isEnforced = candidates.some(({ route }) => route.addressLimits.definitions.some(({ shadow }) => !shadow));
    return isEnforced ? { verdict: TOO_MANY_ADDRESSES } : outcome;
  }
  if (!state.priced && !sameForAddress(candidates)) {
    // The address's cost depends on the request's values. A body is not read if the request is sure to be refused.
    let worthReading = true;
    if (requestValues(candidates).some(readsBody)) {
      worthReading = await addressHasRoom(state, candidates);
      if (worthReading) state.caller = await earlyCaller();
      worthReading &&= !identifyEarly || state.caller !== undefined;
    }
    outcome.unreadable = worthReading ? await read(c, state, candidates, hooks) : overloaded("the address had no room");
  }
  const { addressLimits, shares, public: isPublic } = state.route as Route;
  if (addressLimits.definitions.length === 0) return outcome;
  if (state.priced && shares.length > 0) {
    state.caller = await earlyCaller();
    const verdict = (isPublic || state.caller) && (await hooks.screen?.(state));
    if (verdict) return { verdict };
  }
  outcome.verdict = state.judge(await ask(state, objectName("ip", state.address), addressLimits));
  if (outcome.verdict) reportRefusal(state, outcome.verdict, state.caller ?? recallCaller(c, state));
  return outcome;
}

function askAccount(state: RequestState, identity: Known): Decision | Promise<Decision> {
  const { scopes, mainLimits } = state.route as Route;
  state.caller = identity.caller;
  const scope = missingScope(identity, scopes);
  if (scope !== undefined) return { outcome: "forbidden", scope };
  return ask(
    state,
    objectName("account", identity.caller.account),
    withNumbers(mainLimits, identity.numbers),
    identity.caller,
  );
}

/** Keeps to what the object last said of a key, while the object is down and requests could pass. */
async function whileDown(state: RequestState, identity: Known, decision: Unavailable): Promise<Decision> {
  if (!(state.route?.failsOpen || state.policy.shadow)) return decision;
  if (!decision.overloaded && !barredByTerms(state, identity)) await identity.recheck?.(state.policy.limiterTimeoutMs);
  return barredByTerms(state, identity) ?? decision;
}

function barredByTerms({ route, connection }: RequestState, { keyTerms = {} }: Known): Barred | Forbidden | undefined {
  if (hasExpired(keyTerms, connection.clock.now())) return { outcome: "unauthorized" };
  const scope = missingScope(keyTerms, route?.scopes);
  return scope === undefined ? undefined : { outcome: "forbidden", scope };
}

/** Whether the address pays the same whichever route the request turns out to take, and whatever it asks for. */
function sameForAddress(candidates: Candidates): boolean {
  const terms = candidates.map(({ route }) => (route.batch ? undefined : route.addressTerms));
  return terms.every((each) => each !== undefined && each === terms[0]);
}

/** Whether the cheapest request for any of these routes would fit the address's limits. It spends nothing. */
async function addressHasRoom(state: RequestState, candidates: Candidates): Promise<boolean> {
  const object = objectName("ip", state.address);
  const answers = candidates.map(({ route }) =>
    state.check({ object, limits: route.addressLimits, cost: route.leastCost }),
  );
  return (await Promise.all(answers)).some((answer) => answer.outcome !== "refused");
}

/** Reads the request's values, to choose its route and work out its estimate. Returns why it cannot, if it cannot. */
async function read(
  c: Context,
  state: RequestState,
  candidates: Candidate[],
  { apis }: AdmissionHooks,
): Promise<Verdict | undefined> {
  try {
    const readBody: Pricing["readBody"] = (needs) => meterRequestBody(c, state, needs);
    state.priced = await priceRequest(c.req.raw, candidates, { readBody, apis, models: state.policy.models });
    state.route = state.priced.route;
    return undefined;
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    return { outcome: "unreadable", status: error.status, cause: error.message };
  }
}
