import type { Numbers } from "../../core/limits/definition.ts";
import { KINDS, type Kind } from "../../core/limits/kinds.ts";
import { NEVER, shownLimit, UNLIMITED } from "../../core/limits/rule.ts";
import type { LimitStatus } from "../../core/limits/status.ts";
import type { Hold, KeyView, Orphan } from "../../core/protocol/commands.ts";
import { hasExpired, type Key } from "../../core/settings/keys.ts";
import { layersOf, type Overrides, overrideOf } from "../../core/settings/overrides.ts";
import { type Profile, planOf, timedPlanOf } from "../../core/settings/profile.ts";
import { iso } from "../../events/bodies.ts";
import { durationText } from "../../policy/fields.ts";
import { definitionNamed, type Policy } from "../../policy/policy.ts";
import { limitName, planName } from "../../policy/stored-names.ts";
import { NO_END } from "../api/times.ts";
import type * as views from "../api/views.ts";

// Turns what the objects store into the admin API's answers.

export type { Kind };

/** How a limit that an answer shows behaves. */
export function kindOf({ type }: Pick<views.Detail, "type">): Kind {
  return KINDS[type];
}

const maybe = <In, Out>(given: In | undefined, convert: (given: In) => Out): Out | undefined =>
  given === undefined ? undefined : convert(given);

export const showEnd = (at: number): string => (at === NEVER ? NO_END : iso(at));

export function showMeters(list: LimitStatus[]): views.Metered {
  const shown: views.Metered = { limits: {}, details: {} };
  for (const status of list) {
    const { name, limit, used, held, remaining, overage, type, per, unit, source, burst, period, shadow } = status;
    shown.limits[name] = {
      limit: shownLimit(limit),
      used,
      held,
      remaining: limit === UNLIMITED ? "unlimited" : remaining,
      ...(overage !== undefined && { overage }),
    };
    shown.details[name] = {
      type,
      per,
      unit,
      source,
      burst,
      period,
      shadow,
      overage_limit: maybe(status.overageLimit, shownLimit),
      window: maybe(status.windowMs, durationText),
      resets_at: maybe(status.resetsAt, iso),
      blocked_until: maybe(status.blockedUntil, iso),
      room_at: maybe(status.roomAt, iso),
      hold_expires_at: maybe(status.holdsEndAt, iso),
      deposited: status.deposited,
      allowance: status.allowance === limit ? undefined : status.allowance,
      grants: status.grants?.length ? status.grants.map(showGrant) : undefined,
    };
  }
  return shown;
}

function showGrant({ id, left, endsAt }: NonNullable<LimitStatus["grants"]>[number]): views.Grant {
  return { id, remaining: left, expires_at: showEnd(endsAt) };
}

function showNumbers({ limit, windowMs, burst, overage, weight }: Numbers): views.Numbers {
  return {
    limit: maybe(limit, shownLimit),
    window: maybe(windowMs, durationText),
    burst,
    overage: maybe(overage, shownLimit),
    weight,
  };
}

/** A timed override is shown until it ends, with the standing one inside it. */
export function showOverrides(policy: Policy, stored: Overrides): views.Overrides {
  const entries = Object.entries(stored).flatMap(([storedName, override]) => {
    const name = limitName(policy, storedName);
    const definition = definitionNamed(policy, name);
    const { standing, timed } = layersOf((definition && overrideOf(stored, definition)) ?? override, Date.now());
    if (!timed) return standing ? [[name, showNumbers(standing)]] : [];
    return [[name, { ...showNumbers(timed), until: maybe(timed.until, iso), standing: maybe(standing, showNumbers) }]];
  });
  return Object.fromEntries(entries);
}

export function showProfile(policy: Policy, stored: Profile): views.Profile {
  const nameAt = (at: number): string | null => maybe(planOf(stored, at), (plan) => planName(policy, plan)) ?? null;
  const until = timedPlanOf(stored, Date.now())?.until;
  return {
    plan: nameAt(Date.now()),
    plan_until: maybe(until, iso),
    next_plan: maybe(until, nameAt),
    suspended: stored.suspended ?? false,
    billing_day: stored.billingDay ?? 1,
    overrides: showOverrides(policy, stored.overrides),
  };
}

export function showOrphans(orphans: Orphan[] = []): { orphaned?: Orphan[] } {
  return orphans.length > 0 ? { orphaned: orphans } : {};
}

export function showKeySettings(policy: Policy, stored: Key): views.KeySettings {
  const { id, name, team, scopes, revoked, createdAt, expiresAt, former = [] } = stored;
  // An earlier secret works no longer than its key does.
  const graceEnd = revoked ? 0 : Math.min(expiresAt ?? Infinity, Math.max(0, ...former.map(({ until }) => until)));
  return {
    id,
    name: name ?? null,
    team: team ?? null,
    scopes: scopes ?? null,
    revoked: revoked ?? false,
    expired: hasExpired(stored, Date.now()),
    created_at: iso(createdAt),
    expires_at: maybe(expiresAt, iso) ?? null,
    grace_until: graceEnd > Date.now() ? iso(graceEnd) : undefined,
    overrides: showOverrides(policy, stored.overrides),
  };
}

export function showKey(policy: Policy, view: KeyView): views.Key {
  return {
    ...showKeySettings(policy, view),
    last_used_at: maybe(view.lastUsedAt, iso) ?? null,
    ...showMeters(view.meters),
  };
}

export function showHold({ requestId, kind, id, key, cost, createdAt, expiresAt }: Hold): views.Hold {
  return {
    request_id: requestId,
    kind,
    id: id ?? null,
    key: key ?? null,
    cost,
    created_at: iso(createdAt),
    expires_at: iso(expiresAt),
  };
}
