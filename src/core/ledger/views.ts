import { addressOf } from "../counters/address.ts";
import type { Limits } from "../limits/definition.ts";
import { endOf, openOf } from "../limits/grants.ts";
import { NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { type Command, DONE, type KeyView, type Rejected, type Result, rejected } from "../protocol/commands.ts";
import { addHoldEnds } from "../requests/hold-ends.ts";
import type { Requests } from "../requests/requests.ts";
import { type Key, termsOf } from "../settings/keys.ts";
import type { InForce } from "../settings/rules.ts";
import { pageOf, under } from "../store/rows.ts";
import { authorize } from "./callers.ts";
import { check, statusOf } from "./checks.ts";
import type { LedgerState } from "./state.ts";

// How an object's settings and limits stand, for an operator or a customer. A view changes no counter.

/** A key that an app keeps itself has only an id. */
export type SomeKey = Pick<Key, "id"> & Partial<Key>;

export function view(state: LedgerState, requests: Requests, { limits }: Command<"view">): Result<"view"> {
  const own = limitsOf(state, limits);
  const meters = own.map((limit) => meterOf(state, limit));
  addHoldEnds(meters, state.definitions.newest(limits), requests, undefined);
  const orphans = state.counters.orphans(own.map(({ definition }) => addressOf(definition)));
  return { ...DONE, profile: state.head.profile, meters, orphans };
}

export function viewOwn(state: LedgerState, requests: Requests, command: Command<"viewOwn">): Result<"viewOwn"> {
  const { limits, caller } = command;
  const key = authorize(state, caller);
  if (key && "outcome" in key) return key;
  const meters = metersOf(state, limits);
  if (caller.key !== undefined) meters.push(...metersOf(state, limits, key ?? { id: caller.key }));
  addHoldEnds(meters, state.definitions.newest(limits), requests, caller.key);
  const terms = key && { name: key.name, ...termsOf(key, caller.sha256) };
  return { ...DONE, profile: state.head.profile, meters, key: terms };
}

export function viewValue(state: LedgerState, { limits, key, hash }: Command<"viewValue">): Result<"viewValue"> {
  const found = key === undefined ? undefined : (state.key(key) ?? { id: key });
  return { ...DONE, meters: limitsOf(state, limits, found).map((limit) => meterOf(state, limit, key, hash)) };
}

export function findKey(state: LedgerState, { limits, id }: Command<"key">): Result<"key"> {
  const key = state.key(id);
  return key ? { ...DONE, key: keyView(state, key, limits) } : noKey(id);
}

export function listKeys(state: LedgerState, { limits, after, limit }: Command<"keys">): Result<"keys"> {
  const lastUses = state.history?.days.lastUses();
  const found = state.rows.list<Key>(under("key/", after, limit + 1));
  return { ...DONE, ...pageOf(found, "key/", limit, (key) => keyView(state, key, limits, lastUses)) };
}

export function keyView(
  state: LedgerState,
  key: Key,
  limits: Limits,
  lastUses: Map<string, number> | undefined = state.history?.days.lastUses(),
): KeyView {
  return { ...key, meters: metersOf(state, limits, key), lastUsedAt: lastUses?.get(key.id) };
}

/** A key's limits, or with no key all the others. */
export function limitsOf(state: LedgerState, limits: Limits, key?: SomeKey): InForce[] {
  return state.definitions
    .newest(limits)
    .filter(({ per }) => (per === "key") === (key !== undefined))
    .map((definition) => {
      const own = definition.own ?? state.counters.ruleOf(addressOf(definition, key?.id))?.own;
      return state.inForce(own ? { ...definition, own } : definition, key?.overrides);
    });
}

export function meterOf(state: LedgerState, limit: InForce, key?: string, hash?: string): LimitStatus {
  const { now } = state;
  const checked = check(state, limit, 0, key, true, hash);
  const { counter } = checked;
  const resetsAt = counter.periodEnd ?? counter.clearsAt();
  // A block is shown beside what is left, and not in its place.
  const status = statusOf({ ...checked, over: false }, now);
  if (status.remaining === 0 && status.resetMs && counter.waitMs(1) !== NEVER) status.roomAt = now + status.resetMs;
  if (status.blockedUntil !== undefined) status.remaining = counter.usage().remaining;
  if (status.period) status.allowance = limit.rule.limit;
  if (counter.grants?.length) {
    const end = counter.periodEnd as number;
    status.grants = openOf(counter.grants, end).map((each) => ({
      id: each.id,
      left: each.left,
      endsAt: endOf(each, end),
    }));
  }
  return resetsAt > now && resetsAt !== NEVER ? { ...status, resetsAt } : status;
}

export function noKey(id: string): Rejected {
  return rejected("missing", `The account has no key with the id ${JSON.stringify(id)}`);
}

function metersOf(state: LedgerState, limits: Limits, key?: SomeKey): LimitStatus[] {
  return limitsOf(state, limits, key).map((limit) => meterOf(state, limit, key?.id));
}
