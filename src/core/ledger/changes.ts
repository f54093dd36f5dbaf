import { allStoredNames, type Definition, type Limits } from "../limits/definition.ts";
import { NEVER } from "../limits/rule.ts";
import {
  type AddKey,
  type ChangeKey,
  type Command,
  DONE,
  type RemoteStep,
  type Result,
  rejected,
} from "../protocol/commands.ts";
import { hasExpired, type Key, rotated, termsOf } from "../settings/keys.ts";
import { changeOverrides } from "../settings/overrides.ts";
import { type Profile, type ProfilePatch, patched, patchProfile, timedPlanOf } from "../settings/profile.ts";
import { numbersDiffer } from "../settings/rules.ts";
import { check } from "./checks.ts";
import type { LedgerState } from "./state.ts";
import { keyView, limitsOf, noKey, type SomeKey } from "./views.ts";

// What an operator changes in an object: keys, plan, overrides and usage.

export const KEYS_PER_STEP = 50;

export function addKey(state: LedgerState, command: AddKey): Result<"addKey"> | RemoteStep {
  const { account, key: sent, limits, first: opening } = command;
  if (isNewTeam(state, sent.team)) return { outcome: "join", team: sent.team, account };
  const known = state.key(sent.id);
  if (known && termsOf(known, sent.sha256)) return { ...DONE, key: known, created: false, first: false };
  if (known) return rejected("conflict", `The account has another key with the id ${JSON.stringify(sent.id)}`);
  const first = !state.isMade;
  const key: Key = { ...sent, overrides: changeOverrides({}, sent.overrides, state.now), createdAt: state.now };
  state.putKey(key);
  if (first && opening) {
    configure(state, { op: "configure", limits, patch: opening });
    reset(state, { op: "reset", limits, used: opening.used ?? {} });
  }
  return { ...DONE, key, created: true, first };
}

export function changeKey(state: LedgerState, command: ChangeKey): Result<"changeKey"> | RemoteStep {
  const { account, id, limits, overrides, rotate, ...changes } = command;
  const { now } = state;
  if (isNewTeam(state, changes.team)) return { outcome: "join", team: changes.team, account };
  const before = state.key(id);
  if (!before) return noKey(id);
  let key: Key = {
    ...before,
    name: patched(before.name, changes.name),
    team: patched(before.team, changes.team),
    expiresAt: patched(before.expiresAt, changes.expiresAt),
    scopes: patched(before.scopes, changes.scopes),
    overrides: changeOverrides(before.overrides, overrides, now),
    revoked: before.revoked || changes.revoked,
  };
  if (rotate && key.revoked) return rejected("conflict", "The key is revoked, so it cannot be rotated; make a new one");
  if (rotate && hasExpired(key, now))
    return rejected("conflict", "The key has expired; give it a later expires_at, and then rotate it");
  if (rotate && rotate.sha256 !== key.sha256) key = rotated(key, rotate.sha256, now + rotate.graceMs);
  state.putKey(key);
  if (overrides) retuneNow(state, limits, key);
  return { ...DONE, key: keyView(state, key, limits), before };
}

export function configure(state: LedgerState, { limits, patch }: Command<"configure">): Result<"configure"> {
  const before = state.head.profile;
  const closedAt = closePeriods(state, patch);
  const profile = { ...patchProfile(before, patch, state.now), closedAt };
  state.change({ profile });
  retuneNow(state, limits);
  retunePeriods(state);
  return { ...DONE, profile, before };
}

/**
 * Gives the profile's `closedAt` after a patch that may close periods: all of them, or those whose numbers it changes by
 * ending a timed plan. Each counter closes when it is next looked at, under the numbers that it has by then.
 */
function closePeriods(state: LedgerState, patch: ProfilePatch): Profile["closedAt"] {
  const { profile, now } = state.head;
  const endsTimedPlan = patch.planUntil === null && timedPlanOf(profile, now) !== undefined;
  const isChanged = (definition: Definition): boolean =>
    endsTimedPlan && numbersDiffer(definition, profile, patchProfile(profile, patch, now), undefined, now);
  const closing = state.definitions.allWithPeriods.filter(
    (each) => each.period !== "total" && (patch.closePeriod || isChanged(each)),
  );
  if (closing.length === 0) return profile.closedAt;
  retunePeriods(state);
  // A request's time says which period it is in, so those of this same millisecond must fall on one side.
  state.advance(now + 1);
  const names = closing.flatMap(allStoredNames);
  return { ...profile.closedAt, ...Object.fromEntries(names.map((name) => [name, state.now])) };
}

export function storeDefinitions(
  state: LedgerState,
  { limits }: Command<"storeDefinitions">,
): Result<"storeDefinitions"> {
  // An account that has just been erased stores nothing.
  if (state.isMade) state.definitions.store(limits, true);
  retunePeriods(state);
  return DONE;
}

export function reset(state: LedgerState, { limits, used, key: keyId, values }: Command<"reset">): Result<"reset"> {
  const key = keyId === undefined ? undefined : (state.key(keyId) ?? { id: keyId });
  const resets = (state.head.resets ?? 0) + 1;
  const before: Record<string, number> = {};
  for (const limit of limitsOf(state, limits, key)) {
    const { name } = limit.definition;
    const amount = used[name];
    if (amount === undefined) continue;
    const { address, counter } = check(state, limit, 0, keyId, false, values?.[name]);
    before[name] = counter.usage().used;
    state.counters.reset(address, amount, resets);
    state.change({ resets });
  }
  return { ...DONE, before };
}

/** Takes a change of settings to the next few keys that have a period open. `after` is "" for the first. */
export function retuneKeys(state: LedgerState, after: string): void {
  const { items, next } = state.agenda.list("closing", after, KEYS_PER_STEP);
  for (const key of items) state.counters.retunePeriods(key);
  if (next !== undefined) state.agenda.add("retuning", state.now, next);
}

/** A period is billed by the numbers that it had along the way, also while no request reached its counter. */
function retunePeriods(state: LedgerState): void {
  state.counters.retunePeriods();
  state.agenda.take("retuning", NEVER, KEYS_PER_STEP);
  retuneKeys(state, "");
}

/** New numbers hold from the change, and not from each counter's next use. */
function retuneNow(state: LedgerState, limits: Limits, key?: SomeKey): void {
  for (const limit of limitsOf(state, limits, key)) check(state, limit, 0, key?.id);
}

function isNewTeam(state: LedgerState, team: string | null | undefined): team is string {
  return typeof team === "string" && !state.team(team);
}
