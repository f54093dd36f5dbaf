import * as z from "zod/mini";
import { LIMIT_TYPES } from "../../core/limits/kinds.ts";
import { PERIODS } from "../../core/limits/rule.ts";
import { ROLES } from "../../objects/directory/commands.ts";

// What the admin API answers. These schemas give its OpenAPI document and its types.

const amount = z.union([z.int(), z.literal("unlimited")]);
const time = z.iso.datetime();
const next = z.optional(z.string());
const per = z.enum(["account", "key", "ip", "team", "platform"]);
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
  per,
  unit: z.string(),
  source: z.enum(["policy", "plan", "account", "key", "team"]),
  window: z.optional(z.string()),
  burst: z.optional(z.int()),
  overage_limit: z.optional(amount),
  period: z.optional(z.enum(PERIODS)),
  shadow: z.optional(z.boolean()),
  resets_at: z.optional(time),
  blocked_until: z.optional(time),
  /** When a rate limit with no room next has some. */
  room_at: z.optional(time),
  /** When the first of a pending limit's holds expires. */
  hold_expires_at: z.optional(time),
  /** How much of a quota's or spend limit's `limit` is deposits. */
  deposited: z.optional(z.int()),
});
const meters = { limits: z.record(z.string(), usage), details: z.record(z.string(), detail) };
const numbers = z.object({
  limit: z.optional(amount),
  window: z.optional(z.string()),
  burst: z.optional(z.int()),
  overage: z.optional(amount),
  weight: z.optional(z.number()),
});
const overrides = z.record(z.string(), z.extend(numbers, { until: z.optional(time), standing: z.optional(numbers) }));
const orphaned = z.optional(
  z.array(
    z.object({
      name: z.string(),
      type: z.enum(LIMIT_TYPES),
      unit: z.optional(z.string()),
      used: z.int(),
      held: z.int(),
      deposited: z.int(),
    }),
  ),
);

export const metered = z.object(meters);
const keySettings = z.object({
  id: z.string(),
  name: z.nullable(z.string()),
  team: z.nullable(z.string()),
  scopes: z.nullable(z.array(z.string())),
  revoked: z.boolean(),
  expired: z.boolean(),
  created_at: time,
  expires_at: z.nullable(time),
  /** While an earlier secret still works: until when. */
  grace_until: z.optional(time),
  overrides,
});
export const key = z.extend(keySettings, { last_used_at: z.nullable(time), ...meters });
export const keys = z.object({ keys: z.array(key), next });
export const madeKey = z.object({
  id: z.string(),
  key: z.optional(z.string()),
  /** Set if the key does not work, or soon will not. */
  state: z.optional(z.enum(["revoked", "expired", "rotated"])),
  new_account: z.optional(z.boolean()),
});
const profile = z.object({
  plan: z.nullable(z.string()),
  plan_until: z.optional(time),
  next_plan: z.optional(z.nullable(z.string())),
  suspended: z.boolean(),
  billing_day: z.int(),
  overrides,
});
export const account = z.extend(profile, { id: z.string(), keys: z.array(key), keys_next: next, ...meters, orphaned });
export const me = z.object({
  id: z.string(),
  plan: z.nullable(z.string()),
  key: z.string(),
  ...meters,
  plan_until: z.optional(time),
  next_plan: z.optional(z.nullable(z.string())),
  key_name: z.optional(z.string()),
  /** Absent if the key has every scope. */
  scopes: z.optional(z.array(z.string())),
  expires_at: z.optional(time),
});
export const accounts = z.object({
  accounts: z.array(
    z.object({ id: z.string(), created_at: time, region: z.optional(z.string()), key: z.optional(z.string()) }),
  ),
  next,
});
export const team = z.object({ id: z.string(), overrides, ...meters, orphaned });
/** `caps` has the team's limits whose number, for this account, comes from its plan or its own override. */
const member = z.extend(z.pick(profile, { plan: true, suspended: true }), {
  id: z.string(),
  caps: z.record(z.string(), z.object({ limit: amount, source: z.enum(["plan", "account"]) })),
});
export const members = listOf(member);
/** With `stopped_early`, the search did not read every id, so others may match too. */
export const matches = z.extend(listOf(z.object({ id: z.string(), account: z.optional(z.string()) })), {
  stopped_early: z.optional(z.boolean()),
});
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
    used_in_shadow: z.optional(z.int()),
    revision: z.int(),
    shadow: z.optional(z.boolean()),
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
const namedLimit = z.object({
  name: z.string(),
  /** Absent if the limit has left the policy. */
  per: z.optional(per),
});
/** One thing that keeps a call from passing. docs/console.md explains each `until`. */
const obstacle = z.object({
  until: z.enum([
    "room",
    "block_ends",
    "period_ends",
    "holds_end",
    "work_ends",
    "deposit",
    "raised",
    "smaller",
    "scope",
    "resumed",
    "new_key",
    "unknown",
  ]),
  /** When it is gone at the latest, if nothing more is used. */
  ends_at: z.optional(time),
  /** When a timed override or plan ends, if that is sooner. The limit's numbers may then be others. */
  changes_at: z.optional(time),
  limit: z.optional(namedLimit),
  scope: z.optional(z.string()),
  /** Only for a limit of the account or the key, since any other counts the usage of others too. */
  figures: z.optional(z.object({ unit: z.string(), cost: z.int(), left: z.int(), held: z.int(), most: z.int() })),
});
export const lastRefusal = z.object({
  refusal: z.nullable(
    z.object({
      at: time,
      key: z.nullable(z.string()),
      route: z.nullable(z.string()),
      cost,
      /** The limit that refused, or the scope that was missing. */
      limit: z.optional(namedLimit),
      scope: z.optional(z.string()),
      /** What keeps the same call from passing now. */
      obstacles: z.array(obstacle),
      /** When the same call passes; null if waiting is not sure to be enough. */
      passes_at: z.nullable(time),
    }),
  ),
});
export const events = listOf(
  z.object({
    id: z.string(),
    type: z.enum(["limit.reached", "balance.low", "period.closed", "request.estimated"]),
    timestamp: time,
    data: z.record(z.string(), z.unknown()),
    attempts: z.int(),
    next_attempt_at: z.nullable(time),
    error: z.optional(z.string()),
  }),
);
const counts = z.record(z.string(), z.int());
/** In milliseconds, or null if nothing was timed. */
const latency = { p50: z.nullable(z.number()), p99: z.nullable(z.number()) };
const decided = { admitted: z.int(), refused: z.int() };
export const traffic = z.object({
  from: time,
  to: time,
  admitted: z.int(),
  /** By reason. `shadow` has the admitted calls that a limit or a policy in shadow would have refused. */
  refused: counts,
  shadow: counts,
  origin: z.object({ statuses: counts, ...latency }),
  limiter: z.object(latency),
  accounts: z.array(z.object({ account: z.string(), ...decided })),
  /** Of the requests that had no account. */
  addresses: z.array(z.object({ address: z.string(), ...decided })),
  routes: z.array(z.object({ route: z.string(), ...decided })),
  /** How each fair share stands now, in its unit a second. */
  shares: z.array(
    z.object({
      name: z.string(),
      unit: z.string(),
      limit: z.number(),
      /** What the origin is being given, which is under the limit while it is overloaded or recovering. */
      total: z.number(),
      demand: z.number(),
      /** The share of an account of weight 1, or null while there is room for all. */
      level: z.nullable(z.number()),
      overloaded: z.boolean(),
      /** It, or the whole policy, is in shadow, so nothing is shed. */
      shadow: z.boolean(),
    }),
  ),
  /** The same time in steps, oldest first. `failed` counts the origin's 429 and 5xx. */
  series: z.array(
    z.object({
      at: time,
      seconds: z.number(),
      ...decided,
      failed: z.int(),
      origin: z.object(latency),
      limiter: z.object(latency),
    }),
  ),
});
export const metrics = z.string();
const source = z.enum(["file", "pushed"]);
const loss = z.object({ kind: z.enum(["limit", "plan"]), name: z.string(), message: z.string() });
export const policy = z.object({
  version: z.int(),
  source,
  policy: z.unknown(),
  orphaned: z.optional(z.array(z.extend(loss, { version: z.int(), at: time }))),
  /** Why the deployed file is not in force. */
  file_problems: z.optional(z.array(z.object({ place: z.string(), message: z.string() }))),
});
export const policyCheck = z.object({
  losses: z.array(z.extend(loss, { becomes: z.optional(z.string()) })),
  deployed: z.boolean(),
});
const policyVersion = z.object({ version: z.int(), at: time, source, actor: z.optional(z.string()) });
export const policyVersions = listOf(policyVersion);
export const pastPolicy = z.extend(policyVersion, { policy: z.unknown() });
export const dismissed = z.object({ dismissed: z.string() });
export const audit = listOf(
  z.object({
    at: time,
    actor: z.string(),
    action: z.string(),
    account: z.optional(z.string()),
    before: z.unknown(),
    after: z.unknown(),
    unconfirmed: z.optional(z.boolean()),
  }),
);
export const token = z.object({ id: z.string(), name: z.string(), role: z.enum(ROLES), created_at: time });
export const tokens = listOf(token);
export const madeToken = z.object({ id: z.string(), token: z.string() });
export const erased = z.object({ erased: z.string() });
export const endedSessions = z.object({ ended_at: time });
export const backup = z.object({
  id: z.string(),
  stored_format: z.int(),
  started_at: time,
  region: z.optional(z.string()),
});
export const teamIds = listOf(z.string());
/** `policy` comes with the directory's first page. `erased` says that an account has gone since it was listed. */
export const savedPage = z.object({
  rows: z.array(z.tuple([z.string(), z.string()])),
  next,
  policy: z.optional(z.string()),
  erased: z.optional(z.literal(true)),
});
export const restore = z.object({ state: z.enum(["new", "under-way", "finished"]) });
/** With no `next`, the object is whole. `skipped` says that an earlier run has put the account into service. */
export const loadedPage = z.object({ next: z.optional(z.int()), skipped: z.optional(z.literal(true)) });
export const step = z.object({ next });
export const done = z.object({});
export const restoreEnd = z.object({ events: z.optional(z.literal("paused")) });
export const status = z.object({
  status: z.enum(["ok", "down"]),
  policy_version: z.optional(z.int()),
  events: z.optional(z.literal("paused")),
});
export const error = z.object({
  error: z.string(),
  problems: z.optional(z.array(z.object({ place: z.string(), message: z.string() }))),
});

export type Detail = z.infer<typeof detail>;
export type Numbers = z.infer<typeof numbers>;
export type Overrides = z.infer<typeof overrides>;
export type Profile = z.infer<typeof profile>;
export type KeySettings = z.infer<typeof keySettings>;
export type Hold = z.infer<typeof hold>;
export type NamedLimit = z.infer<typeof namedLimit>;
export type Obstacle = z.infer<typeof obstacle>;
export type RefusalView = z.infer<typeof lastRefusal>;
export type Metered = z.infer<typeof metered>;
export type Key = z.infer<typeof key>;
export type Keys = z.infer<typeof keys>;
export type MadeKey = z.infer<typeof madeKey>;
export type Account = z.infer<typeof account>;
export type Me = z.infer<typeof me>;
export type Accounts = z.infer<typeof accounts>;
export type Team = z.infer<typeof team>;
export type Member = z.infer<typeof member>;
export type Members = z.infer<typeof members>;
export type Matches = z.infer<typeof matches>;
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
export type Traffic = z.infer<typeof traffic>;
export type Policy = z.infer<typeof policy>;
export type Loss = z.infer<typeof loss>;
export type PolicyCheck = z.infer<typeof policyCheck>;
export type PolicyVersions = z.infer<typeof policyVersions>;
export type PastPolicy = z.infer<typeof pastPolicy>;
export type Dismissed = z.infer<typeof dismissed>;
export type Audit = z.infer<typeof audit>;
export type Token = z.infer<typeof token>;
export type Tokens = z.infer<typeof tokens>;
export type MadeToken = z.infer<typeof madeToken>;
export type RestoreEnd = z.infer<typeof restoreEnd>;
export type Erased = z.infer<typeof erased>;
export type EndedSessions = z.infer<typeof endedSessions>;
export type Backup = z.infer<typeof backup>;
export type TeamIds = z.infer<typeof teamIds>;
export type SavedPage = z.infer<typeof savedPage>;
export type Restore = z.infer<typeof restore>;
export type LoadedPage = z.infer<typeof loadedPage>;
export type Done = z.infer<typeof done>;
export type Step = z.infer<typeof step>;
