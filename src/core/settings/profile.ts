import type { Caller } from "../protocol/commands.ts";
import { changeOverrides, type OverrideChange, type Overrides } from "./overrides.ts";

/** An account's or a team's settings. Plans go by the names that they are stored under. */
export interface Profile {
  plan?: string;
  /** The plan that the app named with its last request, or that the newest token names. It beats the stored one. */
  appPlan?: string;
  /** When that token was issued. */
  appPlanAt?: number;
  /** It lies over the other two until its time. */
  timedPlan?: { plan?: string; until: number };
  suspended?: boolean;
  billingDay?: number;
  billingDaySince?: number;
  /** By a limit's stored name: when its periods were last closed ahead of their time. */
  closedAt?: Record<string, number>;
  overrides: Overrides;
  /** Counts changes, so that copies of a team's overrides can be put in order. */
  revision: number;
}

/** Null removes a setting. */
export interface ProfilePatch {
  plan?: string | null;
  /** With a time, `plan`, or else the plan in force, is timed. Null ends a timed plan. */
  planUntil?: number | null;
  /** The standing plan, where `plan` is the timed one. */
  nextPlan?: string | null;
  suspended?: boolean;
  billingDay?: number | null;
  overrides?: OverrideChange[];
  /** Ends the periods under the old settings, and starts new ones. */
  closePeriod?: boolean;
}

export function timedPlanOf({ timedPlan }: Profile, now: number): Profile["timedPlan"] {
  return timedPlan && timedPlan.until > now ? timedPlan : undefined;
}

export function planOf(profile: Profile, now: number): string | undefined {
  const timed = timedPlanOf(profile, now);
  return timed ? timed.plan : (profile.appPlan ?? profile.plan);
}

/** The profile, with the plan that the caller names. An API key names none, and of two tokens the newer counts. */
export function profileFor(profile: Profile, { sha256, plan, keepsPlan, token }: Caller): Profile {
  if (sha256 !== undefined || keepsPlan) return profile;
  if (!token) return plan === profile.appPlan ? profile : { ...profile, appPlan: plan };
  const isNewer = token.issuedAt > (profile.appPlanAt ?? -Infinity);
  const isSilent = plan === undefined && profile.appPlanAt === undefined;
  return isNewer && !isSilent ? { ...profile, appPlan: plan, appPlanAt: token.issuedAt } : profile;
}

/** What a field of a patch makes of a setting: left out, it stays, and null removes it. */
export function patched<Value>(old: Value | undefined, given: Value | null | undefined): Value | undefined {
  return given === undefined ? old : (given ?? undefined);
}

export function patchProfile(old: Profile, patch: ProfilePatch, now: number): Profile {
  const { plan, planUntil: until, nextPlan, billingDay } = patch;
  const isTimed = typeof until === "number";
  return {
    ...old,
    plan: patched(old.plan, isTimed ? nextPlan : plan),
    timedPlan: isTimed ? { plan: patched(planOf(old, now), plan), until } : patched(old.timedPlan, until),
    suspended: patch.suspended ?? old.suspended,
    billingDay: patched(old.billingDay, billingDay),
    billingDaySince: billingDay === undefined ? old.billingDaySince : now,
    overrides: changeOverrides(old.overrides, patch.overrides, now),
    revision: old.revision + 1,
  };
}
