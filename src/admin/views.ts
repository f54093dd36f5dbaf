import * as z from "zod/mini";
import type { Hold, KeyView, Overrides } from "../ledger/commands.ts";
import { KINDS, type Kind, LIMIT_TYPES } from "../limits/kinds.ts";
import { shownLimit, UNLIMITED } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { durationText } from "../policy/fields.ts";

// What the admin API answers, as schemas for its OpenAPI document and as the code that fills them.

const amount = z.union([z.int(), z.literal("unlimited")]);
const time = z.iso.datetime();
const next = z.optional(z.string());

const usage = z.object({ limit: amount, used: z.int(), held: z.int(), remaining: amount });
const detail = z.object({
  type: z.enum(LIMIT_TYPES),
  per: z.enum(["account", "key", "ip", "team", "platform"]),
  unit: z.string(),
  source: z.enum(["policy", "plan", "account", "key", "team"]),
  window: z.optional(z.string()),
  burst: z.optional(z.int()),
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
  cost: z.record(z.string(), z.int()),
  created_at: time,
  expires_at: time,
});
export const holds = z.object({ holds: z.array(hold), next });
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
export type Policy = z.infer<typeof policy>;
export type Erased = z.infer<typeof erased>;
export type EndedSessions = z.infer<typeof endedSessions>;

/** How a limit that an answer shows behaves. */
export function kindOf({ type }: Pick<z.infer<typeof detail>, "type">): Kind {
  return KINDS[type];
}

export const iso = (at: number): string => new Date(at).toISOString();
const maybe = <In, Out>(given: In | undefined, convert: (given: In) => Out): Out | undefined =>
  given === undefined ? undefined : convert(given);

export function showMeters(list: LimitStatus[]): Metered {
  const shown: Metered = { limits: {}, details: {} };
  for (const { name, limit, used, held, remaining, windowMs, resetsAt, blockedUntil, ...rest } of list) {
    shown.limits[name] = {
      limit: shownLimit(limit),
      used,
      held,
      remaining: limit === UNLIMITED ? "unlimited" : remaining,
    };
    shown.details[name] = {
      ...rest,
      window: maybe(windowMs, durationText),
      resets_at: maybe(resetsAt, iso),
      blocked_until: maybe(blockedUntil, iso),
    };
  }
  return shown;
}

/** Overrides whose `until` has passed are left out. */
export function showOverrides(stored: Overrides): z.infer<typeof overrides> {
  const live = Object.entries(stored).filter(([, { until = Infinity }]) => until > Date.now());
  return Object.fromEntries(
    live.map(([name, { limit, windowMs, burst, until }]) => [
      name,
      { limit: maybe(limit, shownLimit), window: maybe(windowMs, durationText), burst, until: maybe(until, iso) },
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
