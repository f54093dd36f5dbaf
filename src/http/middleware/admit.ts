import type { Context } from "hono";
import { type Caller, objectName } from "../../core/protocol/commands.ts";
import { type Barred, type Decision, type Forbidden, overloaded } from "../../core/protocol/decision.ts";
import { missingScope } from "../../core/settings/keys.ts";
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
import { reportRefusal } from "./unseen-refusals.ts";

export interface AdmissionHooks {
  identify(c: Context, policy: Policy): Identity | Promise<Identity>;
  /** Set if callers are found by their credentials alone, with work that is bounded under a flood. */
  keys?: KeyHooks;
  /** The APIs that routes may name in `usage`. */
  apis: Pricing["apis"];
  /** Hears of a request once its caller and its price are known, and may turn it away before it spends anything. */
  screen?(state: RequestState): Verdict | undefined | Promise<Verdict | undefined>;
}

/** What follows from keys and tokens that an isolate caches, while an account's object has the last word on them. */
export interface KeyHooks {
  /** Gets the account's decision from `ask`, and corrects the cache by it. */
  decide(
    c: Context,
    state: RequestState,
    identity: Known,
    ask: (identity: Known) => Decision | Promise<Decision>,
  ): Promise<Decision | { outcome: "throttled" }>;
  /** Why the key may not make this request, by what was last heard of it. */
  barred(state: RequestState, identity: Known): Barred | Forbidden | undefined;
  /** The caller, if this isolate has lately seen the request's credential work. */
  recall(c: Context, state: RequestState): Caller | undefined;
}

type Candidates = [Candidate, ...Candidate[]];

/** Takes a matched request through its limits. Returns why it may not pass, if it may not. */
export async function admit(
  c: Context,
  state: RequestState,
  candidates: Candidates,
  hooks: AdmissionHooks,
): Promise<Verdict | undefined> {
  const { identify, keys } = hooks;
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

  const found = address?.identity ?? identify(c, state.policy);
  const identity = found instanceof Promise ? await found : found;
  if (identity.outcome !== "known") return identity;
  state.caller = identity.caller;
  if (!state.priced) unreadable ??= await read(c, state, candidates, hooks);
  // A policy in shadow forwards an unreadable request, and no object will have checked its key.
  if (unreadable) return (state.policy.shadow && keys?.barred(state, identity)) || unreadable;
  const screened = hooks.screen && (await hooks.screen(state));
  if (screened) return screened;
  const decide = (known: Known): Decision | Promise<Decision> => askAccount(state, known);
  const decision = await (keys ? keys.decide(c, state, identity, decide) : decide(identity));
  const verdict = decision.outcome === "throttled" ? decision : state.judge(decision);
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
  const identifyEarly = hooks.keys !== undefined && candidates.every(({ route }) => !route.public);
  const earlyCaller = async (): Promise<Caller | undefined> => {
    if (identifyEarly) outcome.identity ??= await hooks.identify(c, state.policy);
    return outcome.identity?.outcome === "known" ? outcome.identity.caller : undefined;
  };
  const addresses = state.connection.recent(NewAddresses);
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
  if (outcome.verdict) reportRefusal(state, outcome.verdict, state.caller ?? hooks.keys?.recall(c, state));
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
