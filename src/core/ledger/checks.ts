import { type Address, addressOf } from "../counters/address.ts";
import { fitsButForLeases, type Lent, lentOf, waitBesideLeases } from "../leases/lease.ts";
import type { Counter } from "../limits/counter.ts";
import { awaitsStatus, isShared } from "../limits/definition.ts";
import { isBilled, isRate } from "../limits/kinds.ts";
import type { Penalty } from "../limits/penalty.ts";
import { ceilingOf, NEVER, UNLIMITED } from "../limits/rule.ts";
import { type LimitStatus, roomOf } from "../limits/status.ts";
import { type Admit, objectName, type RemoteStep } from "../protocol/commands.ts";
import type { Barred, Forbidden, Refused } from "../protocol/decision.ts";
import { amountFor, chargeOf, type LimitCharge } from "../requests/record.ts";
import { type KeyTerms, missingScope, termsOf } from "../settings/keys.ts";
import { profileFor } from "../settings/profile.ts";
import type { InForce } from "../settings/rules.ts";
import { appliesTo, authorize, storePlan, teamOf } from "./callers.ts";
import type { LedgerState } from "./state.ts";

/** An amount, held against one limit's counter in this object. */
export interface Check {
  limit: InForce;
  amount: number;
  address: Address;
  counter: Counter;
  penalty: Penalty | undefined;
  lent: Lent | undefined;
  /** How long a new value must wait, if the object counts too many already. */
  placeMs: number;
  over: boolean;
}

/** A request's part in a team's or the platform's limit. */
export interface SharedCharge {
  charge: LimitCharge & { owner: string };
  limit: InForce;
  amount: number;
  /** The version of the policy that the request came with. */
  version: number;
}

/** A request as it would be taken, before anything is. */
export interface CheckedRequest {
  /** The limits that this object counts. */
  checks: Check[];
  /** The team's, and then the platform's. */
  shared: SharedCharge[];
  /** Those of the caller's secret, if its key is stored. */
  keyTerms: KeyTerms | undefined;
}

/** With `preview`, it changes nothing. */
export function checkRequest(
  state: LedgerState,
  admission: Omit<Admit, "op">,
  preview: boolean,
): CheckedRequest | RemoteStep | Barred | Forbidden {
  const { limits, caller } = admission;
  const key = caller && authorize(state, caller, preview);
  if (key && "outcome" in key) return key;
  const scope = key && missingScope(key, limits.scopes);
  if (scope !== undefined) return { outcome: "forbidden", scope };
  const team = caller && teamOf(state, caller);
  const profile = caller ? profileFor(state.head.profile, caller) : state.head.profile;
  if (!preview) {
    storePlan(state, profile);
    state.definitions.store(limits);
  }
  const checked: CheckedRequest = { checks: [], shared: [], keyTerms: key && termsOf(key, caller?.sha256) };
  for (const definition of state.definitions.newest(limits)) {
    const { per } = definition;
    if (!appliesTo(definition, admission, team)) continue;
    const nearest = caller && per === "team" ? state.team(team as string) : per === "key" ? key : undefined;
    if (caller && per === "team" && !nearest) return { outcome: "join", team: team as string, account: caller.account };
    const limit = state.inForce(definition, nearest?.overrides, profile);
    const amount = amountFor(definition, admission);
    if (caller && isShared(per)) {
      const charge = { ...chargeOf(definition, admission), owner: objectName(per, team) };
      checked.shared.push({ charge, limit, amount, version: limits.version });
    } else checked.checks.push(check(state, limit, amount, caller?.key, preview, admission.values?.[definition.name]));
  }
  if (checked.shared.length > 1)
    checked.shared.sort((a, b) => Number(a.charge.per === "platform") - Number(b.charge.per === "platform"));
  return checked;
}

/** With `preview`, nothing is changed, so the check can be shown but not taken. */
export function check(
  state: LedgerState,
  limit: InForce,
  amount: number,
  key?: string,
  preview = false,
  hash?: string,
): Check {
  const address = addressOf(limit.definition, key, limit.definition.by && hash);
  const placeMs = state.counters.values.waitMs(address.value);
  const counter = state.counters.open(address, limit, preview || placeMs > 0);
  const penalty = limit.definition.penalty && state.counters.penalty(address);
  const lent = state.head.leases && lentOf(state.head.leases, address);
  const isBlocked = penalty !== undefined && penalty.waitMs(state.now) > 0;
  const over = counter.waitMs(amount + (lent?.apart ?? 0)) > 0 || isBlocked || placeMs > 0;
  return { limit, amount, address, counter, penalty, lent, placeMs, over };
}

export function refuses({ over, limit }: Check): boolean {
  return over && !limit.definition.shadow;
}

/** Cuts a reservation down for the limits that refuse it, and tells whether any of it went. */
export function cutDown({ cost, least = {} }: Omit<Admit, "op">, limits: LimitStatus[]): boolean {
  let isCut = false;
  for (const status of limits) {
    const { type, unit, over, shadow } = status;
    const floor = least[unit];
    if (floor === undefined || !over || shadow) continue;
    // A rate of 0 must go on refusing.
    const most = isBilled(type) ? Math.max(floor, roomOf(status)) : (isRate(type) && ceilingOf(status)) || Infinity;
    if (most < (cost[unit] as number)) [cost[unit], isCut] = [most, true];
  }
  return isCut;
}

/** A shadow rate limit counts as it would if enforced, or it would run up a debt that nobody owes. */
export function isUncounted({ over, placeMs, limit: { definition } }: Check): boolean {
  return over && definition.shadow === true && (isRate(definition.type) || placeMs > 0);
}

/** Counts a refusal where the limit asks for it, and tells whether that changed anything. */
export function countRefusal({ counters, now }: LedgerState, checked: Check): boolean {
  const { limit, amount, address, counter, penalty, over } = checked;
  const { countRejected, penalty: terms } = limit.definition;
  if (checked.placeMs > 0) return false;
  if (over) counters.noteRefusal(address);
  // A request that could never fit says nothing of the client's pace, and would fill the whole window.
  const logged = countRejected === true && amount <= limit.rule.limit;
  if (logged) counters.edit(address, () => counter.addRefused?.(amount));
  // A refusal during a block counts for nothing, so that the advertised wait stays true.
  const struck = over && terms !== undefined && penalty?.waitMs(now) === 0;
  if (struck) counters.edit(address, () => penalty.strike(now, terms));
  return logged || struck;
}

/** Has a penalty wait for the status of a request that is being admitted, if that decides whether it counts. */
export function expectStatus({ counters, now }: LedgerState, { limit, address, penalty }: Check): void {
  if (penalty && awaitsStatus(limit.definition)) counters.edit(address, () => penalty.expect(now));
}

export function statusOf(checked: Check, now: number): LimitStatus {
  const { limit: inForce, amount, counter, penalty, lent, placeMs, over } = checked;
  const { definition, rule, source } = inForce;
  const { name, type, per, unit } = definition;
  const { limit, used, held, remaining, overage } = counter.usage();
  const blockMs = penalty?.waitMs(now) ?? 0;
  const waitMs = Math.max(blockMs, placeMs, waitBesideLeases(counter, lent, amount, now));
  const status: LimitStatus = { name, type, per, unit, source, limit, used, held, remaining, cost: amount, waitMs };
  if (lent?.apart) {
    status.held = lent.apart;
    status.remaining = Math.max(0, remaining - lent.apart);
  }
  if (over && fitsButForLeases(counter, lent, amount)) status.onLease = true;
  if (placeMs > 0) status.hasTooManyValues = true;
  if (blockMs > 0) {
    status.remaining = 0;
    status.blockedUntil = now + blockMs;
  }
  if (isRate(type)) {
    const resetMs = waitBesideLeases(counter, lent, status.remaining + 1, now);
    status.windowMs = rule.windowMs;
    status.resetMs = Math.max(blockMs, resetMs === NEVER ? 0 : resetMs);
  }
  if (overage !== undefined) {
    status.overage = overage;
    status.overageLimit = rule.overage;
  }
  if (rule.burst !== undefined) status.burst = rule.burst;
  if (rule.period) status.period = rule.period;
  if (rule.period && counter.deposited && limit !== UNLIMITED) status.deposited = counter.deposited;
  if (over) status.over = true;
  if (over && (counter.periodEnd ?? NEVER) !== NEVER) status.resetsAt = counter.periodEnd;
  if (over && rule.until !== undefined) status.changesAt = rule.until;
  if (definition.shadow) status.shadow = true;
  if (isUncounted(checked)) status.uncounted = true;
  return status;
}

/** Speaks of the limit that refuses for longest; of equals, the first. At least one must be over. */
export function refusedBy(limits: LimitStatus[]): Refused {
  const enforced = limits.filter((limit) => !limit.shadow);
  const by = enforced.filter((limit) => limit.over).reduce((a, b) => (b.waitMs > a.waitMs ? b : a));
  const rateWaits = enforced.filter((limit) => isRate(limit.type)).map((limit) => limit.waitMs);
  return { outcome: "refused", limits, by: by.name, waitMs: Math.max(by.waitMs, ...rateWaits) };
}
