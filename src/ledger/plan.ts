import { type Definition, isShared } from "../limits/definition.ts";
import { type Check, check } from "./checks.ts";
import { type Admit, type Caller, objectName, type RemoteStep } from "./commands.ts";
import type { Barred, Forbidden } from "./decision.ts";
import { hasExpired, type Key, type KeyTerms, missingScope, termsOf } from "./keys.ts";
import type { Profile } from "./profile.ts";
import { amountFor, chargeOf, type LimitCharge } from "./requests/record.ts";
import { type InForce, inForce } from "./rules.ts";
import type { LedgerState } from "./state.ts";

/** A request's part in a team's or the platform's limit. */
export interface SharedCharge {
  charge: LimitCharge & { owner: string };
  limit: InForce;
  amount: number;
  /** The version of the policy that the request came with. */
  version: number;
}

/** A request as it would be taken, before anything is. */
export interface AdmissionPlan {
  /** The limits that this object counts. */
  checks: Check[];
  /** The team's, and then the platform's. */
  shared: SharedCharge[];
  /** Those of the caller's secret, if its key is stored. */
  keyTerms?: KeyTerms;
}

/** The stored key, if the caller may act at all. Except in a `preview`, a token makes its account and sets its plan. */
export function authorize(state: LedgerState, caller: Caller, preview = false): Barred | Key | undefined {
  const key = caller.key === undefined ? undefined : state.key(caller.key);
  const terms = key && termsOf(key, caller.sha256);
  const isUnknown = caller.token
    ? !state.head.isListed && !caller.token.isListed
    : caller.sha256 !== undefined && !terms;
  if (isUnknown || key?.revoked || (terms && hasExpired(terms, state.now))) return { outcome: "unauthorized" };
  if (caller.token && !preview) {
    const profile = profileFor(state.head.profile, caller);
    if (!state.head.isListed || profile !== state.head.profile) adoptProfile(state, profile, true);
  }
  return state.head.profile.suspended ? { outcome: "suspended" } : key;
}

/** An app may name another plan with each request, so the keys' counters are left to follow when their periods end. */
function adoptProfile(state: LedgerState, profile: Profile, isListed = state.head.isListed): void {
  state.change({ profile, isListed });
  state.counters().retunePeriods(state.now);
}

/** The profile, with the plan that the caller names. An API key names none, and of two tokens the newer counts. */
function profileFor(profile: Profile, { sha256, plan, token }: Caller): Profile {
  if (sha256 !== undefined) return profile;
  if (!token) return plan === profile.appPlan ? profile : { ...profile, appPlan: plan };
  const isNewer = token.issuedAt > (profile.appPlanAt ?? -Infinity);
  const isSilent = plan === undefined && profile.appPlanAt === undefined;
  return isNewer && !isSilent ? { ...profile, appPlan: plan, appPlanAt: token.issuedAt } : profile;
}

/** An app names the team itself. For an API key, the stored key does. */
export function teamOf(state: LedgerState, { key, sha256, team }: Caller): string | undefined {
  return sha256 === undefined ? team : state.key(key as string)?.team;
}

/** With no caller, as on a public route, every limit applies, and this object is itself the one that counts. */
export function appliesTo({ per }: Definition, caller: Caller | undefined, team: string | undefined): boolean {
  return !caller || !((per === "key" && caller.key === undefined) || (per === "team" && team === undefined));
}

/** With `preview`, it changes nothing. */
export function planAdmission(
  state: LedgerState,
  admission: Omit<Admit, "op">,
  preview: boolean,
): AdmissionPlan | RemoteStep | Barred | Forbidden {
  const { limits, caller } = admission;
  const key = caller && authorize(state, caller, preview);
  if (key && "outcome" in key) return key;
  const scope = key && missingScope(key, limits.scopes);
  if (scope !== undefined) return { outcome: "forbidden", scope };
  const team = caller && teamOf(state, caller);
  const profile = caller ? profileFor(state.head.profile, caller) : state.head.profile;
  if (!preview && profile !== state.head.profile) adoptProfile(state, profile);
  if (!preview) state.learn(limits);
  const plan: AdmissionPlan = { checks: [], shared: [] };
  if (key) plan.keyTerms = termsOf(key, caller?.sha256);
  for (const definition of state.definitions(limits)) {
    const { per } = definition;
    if (!appliesTo(definition, caller, team)) continue;
    const nearest = caller && per === "team" ? state.team(team as string) : key;
    if (caller && per === "team" && !nearest) return { outcome: "join", team: team as string, account: caller.account };
    const limit = inForce(definition, profile, nearest?.overrides, state.now);
    const amount = amountFor(definition, admission);
    if (caller && isShared(per)) {
      const charge = { ...chargeOf(definition, admission), owner: objectName(per, team) };
      plan.shared.push({ charge, limit, amount, version: limits.version });
    } else plan.checks.push(check(state, limit, amount, caller?.key, preview));
  }
  plan.shared.sort((a, b) => Number(a.charge.per === "platform") - Number(b.charge.per === "platform"));
  return plan;
}
