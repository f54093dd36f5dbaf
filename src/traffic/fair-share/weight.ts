import { layersOf, overrideOf } from "../../core/settings/overrides.ts";
import { type Profile, planOf } from "../../core/settings/profile.ts";
import type { Share } from "../../policy/policy.ts";

/** An account's weight in a fair share: its override's, or else its plan's, or else 1. */
export function weightOf(share: Share, profile: Profile, now: number): number {
  const { standing, timed } = layersOf(overrideOf(profile.overrides, share), now);
  return timed?.weight ?? standing?.weight ?? share.plans?.[planOf(profile, now) ?? ""]?.weight ?? 1;
}
