import type { Definition } from "../limits/definition.ts";
import type { Admit, Caller } from "../protocol/commands.ts";
import type { Barred } from "../protocol/decision.ts";
import { hasExpired, type Key, termsOf } from "../settings/keys.ts";
import { type Profile, profileFor } from "../settings/profile.ts";
import type { LedgerState } from "./state.ts";

/** The stored key, if the caller may act at all. Except in a `preview`, a token makes its account and sets its plan. */
export function authorize(state: LedgerState, caller: Caller, preview = false): Barred | Key | undefined {
  const key = caller.key === undefined ? undefined : state.key(caller.key);
  const terms = key && termsOf(key, caller.sha256);
  const isUnknown = caller.token
    ? !state.head.isListed && !caller.token.isListed
    : caller.sha256 !== undefined && !terms;
  if (isUnknown || key?.revoked || (terms && hasExpired(terms, state.now))) return { outcome: "unauthorized" };
  if (caller.token && !preview) {
    if (!state.head.isListed) state.change({ isListed: true });
    storePlan(state, profileFor(state.head.profile, caller));
  }
  return state.head.profile.suspended ? { outcome: "suspended" } : key;
}

/** An app may name another plan with each request, so the keys' counters are left to follow when their periods end. */
export function storePlan(state: LedgerState, profile: Profile): void {
  if (profile === state.head.profile) return;
  state.change({ profile });
  state.counters.retunePeriods();
}

/** An app names the team itself. For an API key, the stored key does. */
export function teamOf(state: LedgerState, { key, sha256, team }: Caller): string | undefined {
  return sha256 === undefined ? team : state.key(key as string)?.team;
}

/** With no caller, as on a public route, every limit applies, and this object is itself the one that counts. */
export function appliesTo(
  { name, per, by }: Definition,
  { caller, values }: Pick<Admit, "caller" | "values">,
  team: string | undefined,
): boolean {
  if (by && values?.[name] === undefined) return false;
  return !caller || !((per === "key" && caller.key === undefined) || (per === "team" && team === undefined));
}
