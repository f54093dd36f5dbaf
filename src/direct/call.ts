import { type Cost, type Definition, type Limits, takesSlot, withText } from "../core/limits/definition.ts";
import { KINDS } from "../core/limits/kinds.ts";
import { objectName } from "../core/protocol/commands.ts";
import { type AccountIdentity, callerOf, checkCost } from "../edge/arguments.ts";
import type { Question } from "../edge/limited-request.ts";
import { type CallNumbers, limitNamed, readNumbers, withNumbers } from "../edge/own-numbers.ts";
import { addressGroup } from "../identity/address.ts";
import { ID_RULE } from "../identity/ids.ts";
import { routeOfLimits } from "../policy/compile.ts";
import type { Limit, Policy, Route } from "../policy/policy.ts";
import { RecentMap } from "../runtime/recent-map.ts";

/** `limit`, `window` and `burst` are for a call that names one limit. */
export interface CallOptions extends CallNumbers {
  /** Amounts by unit. `requests` and `credits` are 1 unless given, and any other unit must be given. */
  cost?: Cost;
  /** How long the call may wait for room. By default it does not wait. */
  waitMs?: number;
  /** Ends the call, which then rejects with the signal's reason and has spent nothing. */
  signal?: AbortSignal;
}

/** What is the same for every call that names the same limits. */
interface Terms {
  route: Route;
  limits: Limits;
}

/** Whose counts a call is about, and under which numbers. */
export interface Target extends Terms, Pick<Question, "object" | "caller"> {
  /** The address's group, if the limits are per ip. */
  address: string | undefined;
}

/** A call of the direct API, with its arguments checked. */
export interface Call extends Target, Question {
  waitMs: number;
  signal: AbortSignal | undefined;
}

const OPTIONS = ["cost", "waitMs", "signal", "limit", "window", "burst"];
const termsByPolicy = new WeakMap<Policy, RecentMap<string, Terms>>();

/** Throws a `TypeError` or `RangeError` for any argument that is wrong, so that a mistake never admits. */
export function readCall(
  policy: Policy,
  names: string | readonly string[],
  who: string | AccountIdentity,
  options: CallOptions = {},
): Call {
  if (typeof options !== "object" || options === null || Object.keys(options).some((key) => !OPTIONS.includes(key)))
    throw new TypeError(`A call's options must be an object with only ${OPTIONS.join(", ")}`);
  const { cost: given = {}, waitMs = 0, signal, ...numbers } = options;
  const target = readTarget(policy, names, who, numbers);
  if (!Number.isFinite(waitMs) || waitMs < 0)
    throw new RangeError(`waitMs must be a finite number of 0 or more, not ${String(waitMs)}`);
  if (signal !== undefined && typeof signal?.throwIfAborted !== "function")
    throw new TypeError("signal must be an AbortSignal");
  checkCost(given, target.route.limits, "this call");
  const cost = { ...target.route.leastCost, ...given };
  for (const { name, unit } of target.limits.definitions) {
    if (cost[unit] === undefined) throw new TypeError(`"${name}" counts ${unit}, so the call needs a cost in ${unit}`);
  }
  return { ...target, cost, waitMs, signal };
}

export function readTarget(
  policy: Policy,
  names: string | readonly string[],
  who: string | AccountIdentity,
  numbers: CallNumbers = {},
): Target {
  const terms = termsOf(policy, typeof names === "string" ? [names] : names);
  const { definitions } = terms.limits;
  const caller = callerOf(who, "of a caller");
  if (!caller) throw new TypeError(`The account of a caller must be ${ID_RULE}`);
  for (const { name, per } of definitions) {
    if ((per === "key" || per === "team") && caller[per] === undefined)
      throw new TypeError(`"${name}" is counted per ${per}, so the caller needs a ${per}`);
  }
  const [first] = definitions as [Definition];
  let own = readNumbers(policy, (who as AccountIdentity).limits);
  if (Object.values(numbers).some((value) => value !== undefined)) {
    if (definitions.length > 1) throw new TypeError("For a list of limits, give the numbers in the caller's `limits`");
    own = { [first.name]: { ...own?.[first.name], ...readNumbers(policy, { [first.name]: numbers })?.[first.name] } };
  }
  const call = {
    ...terms,
    limits: withNumbers(terms.limits, own),
  };
  if (first.per !== "ip") return { ...call, object: objectName("account", caller.account), caller, address: undefined };
  const address = addressGroup(caller.account);
  if (!address) throw new TypeError(`"${first.name}" is counted per ip, so the caller must be an IPv4 or IPv6 address`);
  return { ...call, object: objectName("ip", address), address };
}

function termsOf(policy: Policy, names: readonly string[]): Terms {
  if (!Array.isArray(names) || names.length === 0) throw new TypeError("Give a limit's name, or a list of names");
  const limits = names.map((name) => limitNamed(policy, name));
  let known = termsByPolicy.get(policy);
  if (!known) {
    known = new RecentMap(200);
    termsByPolicy.set(policy, known);
  }
  const label = names.join();
  const terms = known.get(label) ?? buildTerms(policy, label, limits);
  known.set(label, terms);
  return terms;
}

function buildTerms(policy: Policy, label: string, named: Limit[]): Terms {
  if (new Set(named).size < named.length) throw new TypeError(`The list ${label} names a limit twice`);
  const definitions = named.map(({ definition }) => definition);
  for (const definition of definitions) {
    const { name, type, per } = definition;
    if (KINDS[type].family === "open" && !takesSlot(definition, false))
      throw new TypeError(`"${name}" counts holds, which only a route can make. Use a concurrency limit for jobs`);
    if (definition.by)
      throw new TypeError(`"${name}" has by, which needs a request. Pass the value as the caller instead`);
    if (per === "ip" && definitions.some((other) => other.per !== "ip"))
      throw new TypeError(`"${name}" is counted per ip, and cannot share a decision with an account. Make two calls`);
  }
  // An address's object is best placed where it is first called, which is near the address.
  const region = definitions[0]?.per === "ip" ? undefined : policy.region;
  const scope = { version: policy.version, route: label, region };
  return {
    route: routeOfLimits(policy, label, named),
    limits: withText({ ...scope, definitions }),
  };
}
