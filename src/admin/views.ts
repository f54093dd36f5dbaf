import * as z from "zod/mini";
import { iso } from "../events/bodies.ts";
import type { Hold, KeyView, Overrides } from "../ledger/commands.ts";
import { KINDS, type Kind, LIMIT_TYPES } from "../limits/kinds.ts";
import { shownLimit, UNLIMITED } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { durationText } from "../policy/fields.ts";

// What the admin API answers, as schemas for its OpenAPI document and as the code that fills them.

const amount = z.union([z.int(), z.literal("unlimited")]);
const time = z.iso.datetime();
const next = z.optional(z.string());
const cost = z.record(z.string(), z.int());
const listOf = <Item extends z.ZodMiniType>(item: Item) => z.object({ items: z.array(item), next });

const usage = z.object({
  limit: amount,
  used: z.int(),
  held: z.int(),
  remaining: amount,
  overage: z.optional(z.int()),
});
const detail = z.object({
  type: z.enum(LIMIT_TYPES),
  per: z.enum(["account", "key", "ip", "team", "platform"]),
  unit: z.string(),
  source: z.enum(["policy", "plan", "account", "key", "team"]),
  window: z.optional(z.string()),
  burst: z.optional(z.int()),
  overage_limit: z.optional(amount),
  period: z.optional(z.enum(["day", "month", "total"])),
  shadow: z.optional(z.boolean()),
  resets_at: z.optional(time),
  blocked_until: z.optional(time),
});
const meters = { limits: z.record(z.string(), usage), details: z.record(z.string(), detail) };
const overrides = z.record(
  z.string(),
  z.object({
    limit: z.optional(amount),
    window: z.optional(z.string()),
    burst: z.optional(z.int()),
    overage: z.optional(amount),
    until: z.optional(time),
  }),
);

export const metered = z.object(meters);
export const key = z.object({
  id: z.string(),
  team: z.nullable(z.string()),
  revoked: z.boolean(),
  created_at: time,
  overrides,
  ...meters,
});
export const keys = z.object({ keys: z.array(key), next });
export const madeKey = z.object({ id: z.string(), key: z.optional(z.string()), new_account: z.optional(z.boolean()) });
export const account = z.object({
  id: z.string(),
  plan: z.nullable(z.string()),
  suspended: z.boolean(),
  billing_day: z.int(),
  keys: z.array(key),
  keys_next: next,
  overrides,
  ...meters,
});
export const me = z.object({ id: z.string(), plan: z.nullable(z.string()), key: z.string(), ...meters });
export const accounts = z.object({
  accounts: z.array(
    z.object({ id: z.string(), created_at: time, region: z.optional(z.string()), key: z.optional(z.string()) }),
  ),
  next,
});
export const team = z.object({ id: z.string(), overrides, ...meters });
export const address = z.object({ address: z.string(), ...meters });
export const deposit = z.object({ id: z.string(), repeated: z.boolean(), ...meters });
export const settlement = z.object({ status: z.enum(["settled", "waiting", "repeated"]) });
const hold = z.object({
  request_id: z.string(),
  kind: z.string(),
  id: z.nullable(z.string()),
  key: z.nullable(z.string()),
  cost,
  created_at: time,
  expires_at: time,
});
export const holds = z.object({ holds: z.array(hold), next });
export const usageList = listOf(
  z.object({
    day: z.iso.date(),
    key: z.optional(z.nullable(z.string())),
    route: z.optional(z.nullable(z.string())),
    admitted: z.int(),
    refused: z.int(),
    cost,
  }),
);
export const periods = listOf(
  z.object({
    limit: z.string(),
    key: z.optional(z.string()),
    unit: z.optional(z.string()),
    start: time,
    end: time,
    used: z.int(),
    included: amount,
    overage: z.int(),
    revision: z.int(),
  }),
);
export const request = z.object({
  request_id: z.string(),
  at: time,
  key: z.nullable(z.string()),
  route: z.nullable(z.string()),
  model: z.optional(z.string()),
  cost,
  held: z.optional(cost),
  estimated: z.boolean(),
});
export const requests = listOf(request);
export const deposits = listOf(z.object({ id: z.string(), limit: z.string(), amount: z.int(), at: time }));
export const events = listOf(
  z.object({
    id: z.string(),
    type: z.enum(["limit.reached", "balance.low", "period.closed", "request.estimated"]),
    timestamp: time,
    data: z.record(z.string(), z.unknown()),
    attempts: z.int(),
    next_attempt_at: time,
    error: z.optional(z.string()),
  }),
);
export const policy = z.object({ version: z.int(), source: z.enum(["file", "pushed"]), policy: z.unknown() });
export const erased = z.object({ erased: z.string() });
export const endedSessions = z.object({ ended_at: z.iso.datetime() });
export const status = z.object({ status: z.enum(["ok", "down"]), policy_version: z.optional(z.int()) });
export const error = z.object({
  error: z.string(),
  problems: z.optional(z.array(z.object({ place: z.string(), message: z.string() }))),
});

export type { Kind };
export type Metered = z.infer<typeof metered>;
export type Key = z.infer<typeof key>;
export type Keys = z.infer<typeof keys>;
export type MadeKey = z.infer<typeof madeKey>;
export type Account = z.infer<typeof account>;
export type Me = z.infer<typeof me>;
export type Accounts = z.infer<typeof accounts>;
export type Team = z.infer<typeof team>;
export type Address = z.infer<typeof address>;
export type Deposit = z.infer<typeof deposit>;
export type Settlement = z.infer<typeof settlement>;
export type Holds = z.infer<typeof holds>;
export type UsageList = z.infer<typeof usageList>;
export type Periods = z.infer<typeof periods>;
export type Request = z.infer<typeof request>;
export type Requests = z.infer<typeof requests>;
export type Deposits = z.infer<typeof deposits>;
export type Events = z.infer<typeof events>;
export type Policy = z.infer<typeof policy>;
export type Erased = z.infer<typeof erased>;
export type EndedSessions = z.infer<typeof endedSessions>;

/** How a limit that an answer shows behaves. */
export function kindOf({ type }: Pick<z.infer<typeof detail>, "type">): Kind {
  return KINDS[type];
}

export { iso };

const maybe = <In, Out>(given: In | undefined, convert: (given: In) => Out): Out | undefined =>
  given === undefined ? undefined : convert(given);

export function showMeters(list: LimitStatus[]): Metered {
  const shown: Metered = { limits: {}, details: {} };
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
      ...{ type, per, unit, source, burst, period, shadow },
      overage_limit: maybe(status.overageLimit, shownLimit),
      window: maybe(status.windowMs, durationText),
      resets_at: maybe(status.resetsAt, iso),
      blocked_until: maybe(status.blockedUntil, iso),
    };
  }
  return shown;
}

/** Overrides whose `until` has passed are left out. */
export function showOverrides(stored: Overrides): z.infer<typeof overrides> {
  const live = Object.entries(stored).filter(([, { until = Infinity }]) => until > Date.now());
  return Object.fromEntries(
    live.map(([name, { limit, windowMs, burst, overage, until }]) => [
      name,
      {
        limit: maybe(limit, shownLimit),
        window: maybe(windowMs, durationText),
        burst,
        overage: maybe(overage, shownLimit),
        until: maybe(until, iso),
      },
    ]),
  );
}

export function showKey({ id, team, revoked, createdAt, overrides, meters }: KeyView): Key {
  return {
    id,
    team: team ?? null,
    revoked: revoked ?? false,
    created_at: iso(createdAt),
    overrides: showOverrides(overrides),
    ...showMeters(meters),
  };
}

export function showHold({ requestId, kind, id, key, cost, createdAt, expiresAt }: Hold): z.infer<typeof hold> {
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
