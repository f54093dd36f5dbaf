import * as v from "valibot";
import { LIMIT_TYPES } from "../../core/limits/kinds.ts";
import { PERIODS } from "../../core/limits/rule.ts";
import { ROLES } from "../../objects/directory/commands.ts";
import { described } from "./inputs.ts";
import { isoDay, NO_END, PERIOD_END, utcTime } from "./times.ts";

// What the admin API answers. These schemas give its OpenAPI document and its types.

const int = v.pipe(v.number(), v.safeInteger());
const amount = v.union([int, v.literal("unlimited")]);
const time = utcTime();
const next = v.optional(v.string());
const per = v.picklist(["account", "key", "ip", "team", "platform"]);
const cost = v.record(v.string(), int);
const listOf = <Item extends v.GenericSchema>(item: Item) => v.strictObject({ items: v.array(item), next });

const usage = v.strictObject({
  limit: amount,
  used: described(int, "without what is held"),
  held: int,
  remaining: amount,
  overage: v.optional(int),
});
const grant = v.strictObject({ id: v.string(), remaining: int, expires_at: v.union([time, v.literal(NO_END)]) });
const detail = v.strictObject({
  type: v.picklist(LIMIT_TYPES),
  per,
  unit: v.string(),
  source: v.picklist(["policy", "plan", "account", "key", "team"]),
  window: v.optional(v.string()),
  burst: v.optional(int),
  overage_limit: v.optional(amount),
  period: v.optional(v.picklist(PERIODS)),
  shadow: v.optional(v.boolean()),
  resets_at: v.optional(time),
  blocked_until: v.optional(time),
  room_at: described(v.optional(time), "when a rate limit with no room next has some"),
  hold_expires_at: described(v.optional(time), "when the first of a pending limit's holds expires"),
  deposited: described(v.optional(int), "how much of a quota's or spend limit's `limit` is deposits"),
  allowance: described(
    v.optional(int),
    "what the policy, plan or override gives for a period, where deposits have made `limit` another number",
  ),
  grants: described(
    v.optional(v.array(grant)),
    "the grants that have something left, in the order in which they are spent",
  ),
});
const meters = { limits: v.record(v.string(), usage), details: v.record(v.string(), detail) };
const numbers = v.strictObject({
  limit: v.optional(amount),
  window: v.optional(v.string()),
  burst: v.optional(int),
  overage: v.optional(amount),
  weight: v.optional(v.number()),
});
const overrides = v.record(
  v.string(),
  v.strictObject({
    ...numbers.entries,
    until: v.optional(time),
    standing: described(v.optional(numbers), "what comes back at `until`"),
  }),
);
const orphaned = v.optional(
  v.array(
    v.strictObject({
      name: v.string(),
      type: v.picklist(LIMIT_TYPES),
      unit: v.optional(v.string()),
      used: int,
      held: int,
      deposited: int,
    }),
  ),
);

export const metered = v.strictObject(meters);
const keySettings = v.strictObject({
  id: v.string(),
  name: v.nullable(v.string()),
  team: v.nullable(v.string()),
  scopes: v.nullable(v.array(v.string())),
  revoked: v.boolean(),
  expired: v.boolean(),
  created_at: time,
  expires_at: v.nullable(time),
  grace_until: described(v.optional(time), "while an earlier secret still works: until when"),
  overrides,
});
export const key = v.strictObject({
  ...keySettings.entries,
  last_used_at: described(v.nullable(time), "its last call that the history counts, admitted or refused"),
  ...meters,
});
export const keys = v.strictObject({ keys: v.array(key), next });
export const madeKey = v.strictObject({
  id: v.string(),
  key: v.optional(v.string()),
  state: described(
    v.optional(v.picklist(["revoked", "expired", "rotated"])),
    "set if the key does not work, or soon will not",
  ),
  new_account: described(v.optional(v.boolean()), "whether the settings in `account` were applied"),
});
const profile = v.strictObject({
  plan: v.nullable(v.string()),
  plan_until: v.optional(time),
  next_plan: v.optional(v.nullable(v.string())),
  suspended: v.boolean(),
  billing_day: int,
  overrides,
});
export const account = v.strictObject({
  ...profile.entries,
  id: v.string(),
  keys: described(v.array(key), "the first 100"),
  keys_next: described(next, "the `after` that lists the other keys"),
  ...meters,
  orphaned,
});
export const me = v.strictObject({
  id: v.string(),
  plan: v.nullable(v.string()),
  key: v.string(),
  ...meters,
  plan_until: v.optional(time),
  next_plan: v.optional(v.nullable(v.string())),
  key_name: v.optional(v.string()),
  scopes: described(v.optional(v.array(v.string())), "absent if the key has every scope"),
  expires_at: v.optional(time),
});
export const accounts = v.strictObject({
  accounts: v.array(
    v.strictObject({ id: v.string(), created_at: time, region: v.optional(v.string()), key: v.optional(v.string()) }),
  ),
  next,
});
export const team = v.strictObject({ id: v.string(), overrides, ...meters, orphaned });
/** `caps` has the team's limits whose number, for this account, comes from its plan or its own override. */
const member = v.strictObject({
  ...v.pick(profile, ["plan", "suspended"]).entries,
  id: v.string(),
  caps: v.record(v.string(), v.strictObject({ limit: amount, source: v.picklist(["plan", "account"]) })),
});
export const members = listOf(member);
export const matches = v.strictObject({
  ...listOf(v.strictObject({ id: v.string(), account: v.optional(v.string()) })).entries,
  stopped_early: described(v.optional(v.boolean()), "a call reads up to 100,000 ids, so others may match too"),
});
export const address = v.strictObject({ address: v.string(), ...meters });
export const deposit = v.strictObject({
  id: v.string(),
  repeated: v.boolean(),
  reverses: described(v.optional(v.string()), "for a reversal: the grant's id"),
  amount: described(v.optional(int), "for a reversal: minus what was left of the grant"),
  ...meters,
});
export const settlement = v.strictObject({
  status: described(
    v.picklist(["settled", "waiting", "repeated"]),
    "waiting: no hold has this id yet; repeated: it was already settled at this cost",
  ),
});
const hold = v.strictObject({
  request_id: v.string(),
  kind: v.string(),
  id: v.nullable(v.string()),
  key: v.nullable(v.string()),
  cost,
  created_at: time,
  expires_at: time,
});
export const holds = v.strictObject({ holds: v.array(hold), next });
export const usageList = listOf(
  v.strictObject({
    day: isoDay(),
    key: described(v.optional(v.nullable(v.string())), "null for calls with no key, and for keys past a day's room"),
    route: described(
      v.optional(v.nullable(v.string())),
      "its methods and paths, or a direct call's limits, cut at 200 characters",
    ),
    admitted: described(int, "requests that were let through, even if they then failed or were refunded"),
    refused: described(
      int,
      "refusals by a limit that is not per address, and by a suspension; not bad keys, scopes or requests",
    ),
    cost: described(
      cost,
      "each unit once, however many limits count it; no open holds, slots, pending amounts or rates of requests",
    ),
  }),
);
export const periods = listOf(
  v.strictObject({
    limit: v.string(),
    key: v.optional(v.string()),
    unit: v.optional(v.string()),
    start: time,
    end: time,
    plan: v.nullable(v.string()),
    used: int,
    included: amount,
    granted: described(int, "how much of `included` grants paid"),
    overage: int,
    used_in_shadow: v.optional(int),
    revision: int,
    shadow: v.optional(v.boolean()),
  }),
);
export const request = v.strictObject({
  request_id: v.string(),
  at: time,
  key: v.nullable(v.string()),
  route: v.nullable(v.string()),
  model: v.optional(v.string()),
  tokens: v.optional(v.strictObject({ input: int, cached: int, output: int })),
  cost,
  held: v.optional(cost),
  estimated: v.boolean(),
  running: described(v.optional(v.literal(true)), "it has not ended, so its cost is still an estimate"),
});
export const requests = listOf(request);
export const deposits = listOf(
  v.strictObject({
    id: v.string(),
    limit: v.string(),
    amount: int,
    at: time,
    expires_at: described(
      v.optional(v.union([time, v.picklist([NO_END, PERIOD_END])])),
      "only for a grant. One that ends with its period has that time only while something is left of it",
    ),
    remaining: v.optional(int),
    reverses: v.optional(v.string()),
  }),
);
const namedLimit = v.strictObject({
  name: v.string(),
  per: described(v.optional(per), "absent if the limit has left the policy"),
});
/** What each obstacle waits for. */
const UNTIL = {
  room: "ends_at, when the rate limit has room",
  block_ends: "ends_at, when the block is over",
  period_ends: "ends_at, when the quota or spend limit resets",
  holds_end: "the end of pending work, or ends_at, when enough holds have expired",
  work_ends: "the end of a running request",
  deposit: "a deposit of cost less left",
  raised: "a higher limit",
  smaller: "a smaller call, since this one is larger than the limit",
  scope: "a key that has the scope",
  resumed: "the end of the suspension",
  new_key: "a key that works",
  unknown: "not known, since a team's, an address's or the platform's limit could not be checked just now",
};
const untilMeanings = Object.entries(UNTIL).map(([name, meaning]) => `${name}: ${meaning}`);
/** One thing that keeps a call from passing. */
const obstacle = v.strictObject({
  until: described(
    v.picklist(Object.keys(UNTIL) as (keyof typeof UNTIL)[]),
    `what the same call waits for. ${untilMeanings.join("; ")}`,
  ),
  ends_at: described(v.optional(time), "when it is gone at the latest, if nothing more is used"),
  changes_at: described(
    v.optional(time),
    "when a timed override or plan ends, if that is sooner. The limit's numbers may then be others",
  ),
  limit: v.optional(namedLimit),
  scope: v.optional(v.string()),
  figures: described(
    v.optional(v.strictObject({ unit: v.string(), cost: int, left: int, held: int, most: int })),
    "only for a limit of the account or the key, since any other counts the usage of others too",
  ),
});
export const lastRefusal = v.strictObject({
  refusal: v.nullable(
    v.strictObject({
      at: time,
      key: v.nullable(v.string()),
      route: v.nullable(v.string()),
      cost,
      limit: described(v.optional(namedLimit), "the limit that refused"),
      scope: described(v.optional(v.string()), "the scope that was missing"),
      obstacles: described(v.array(obstacle), "what keeps the same call from passing now"),
      passes_at: described(v.nullable(time), "when the same call passes; null if waiting is not sure to be enough"),
    }),
  ),
});
export const events = listOf(
  v.strictObject({
    id: v.string(),
    type: v.picklist(["limit.reached", "balance.low", "period.closed", "request.estimated"]),
    timestamp: time,
    data: v.record(v.string(), v.unknown()),
    attempts: int,
    next_attempt_at: described(v.nullable(time), "null in a pause"),
    error: v.optional(v.string()),
  }),
);
const counts = v.record(v.string(), int);
/** In milliseconds, or null if nothing was timed. */
const latency = { p50: v.nullable(v.number()), p99: v.nullable(v.number()) };
const decided = { admitted: int, refused: int };
export const traffic = v.strictObject({
  from: time,
  to: time,
  admitted: int,
  refused: described(counts, "by reason"),
  shadow: described(counts, "admitted calls that a limit or a policy in shadow would have refused, by reason"),
  origin: described(
    v.strictObject({ statuses: counts, ...latency }),
    "milliseconds until its headers; no answer counts as 502 or 504, or 499 if the client left",
  ),
  limiter: described(v.strictObject(latency), "milliseconds that a decision took"),
  accounts: described(
    v.array(v.strictObject({ account: v.string(), ...decided })),
    "the 50 heaviest, as with addresses and routes",
  ),
  addresses: described(
    v.array(v.strictObject({ address: v.string(), ...decided })),
    "of the requests that had no account",
  ),
  routes: v.array(v.strictObject({ route: v.string(), ...decided })),
  /** How each fair share stands now, in its unit a second. */
  shares: v.array(
    v.strictObject({
      name: v.string(),
      unit: v.string(),
      limit: v.number(),
      total: described(
        v.number(),
        "what the origin is being given, which is under the limit while it is overloaded or recovering",
      ),
      demand: v.number(),
      level: described(
        v.nullable(v.number()),
        "the share of an account of weight 1, or null while there is room for all",
      ),
      overloaded: v.boolean(),
      shadow: described(v.boolean(), "it, or the whole policy, is in shadow, so nothing is shed"),
    }),
  ),
  /** The same time in steps, oldest first. `failed` counts the origin's 429 and 5xx. */
  series: v.array(
    v.strictObject({
      at: time,
      seconds: v.number(),
      ...decided,
      failed: int,
      origin: v.strictObject(latency),
      limiter: v.strictObject(latency),
    }),
  ),
});
export const metrics = v.string();
const source = v.picklist(["file", "pushed"]);
const loss = v.strictObject({ kind: v.picklist(["limit", "plan"]), name: v.string(), message: v.string() });
export const policy = v.strictObject({
  version: int,
  source,
  policy: v.unknown(),
  orphaned: v.optional(v.array(v.strictObject({ ...loss.entries, version: int, at: time }))),
  file_problems: described(
    v.optional(v.array(v.strictObject({ place: v.string(), message: v.string() }))),
    "why the deployed file is not in force",
  ),
});
export const policyCheck = v.strictObject({
  losses: v.array(v.strictObject({ ...loss.entries, becomes: v.optional(v.string()) })),
  deployed: v.boolean(),
});
const policyVersion = v.strictObject({ version: int, at: time, source, actor: v.optional(v.string()) });
export const policyVersions = listOf(policyVersion);
export const pastPolicy = v.strictObject({ ...policyVersion.entries, policy: v.unknown() });
export const dismissed = v.strictObject({ dismissed: v.string() });
export const audit = listOf(
  v.strictObject({
    at: time,
    actor: described(v.string(), "the token's name, or root for ADMIN_TOKEN"),
    action: v.string(),
    account: v.optional(v.string()),
    before: v.unknown(),
    after: v.unknown(),
    unconfirmed: described(v.optional(v.boolean()), "the call got 503, so the change may or may not have been made"),
  }),
);
export const token = v.strictObject({ id: v.string(), name: v.string(), role: v.picklist(ROLES), created_at: time });
export const tokens = listOf(token);
export const madeToken = v.strictObject({ id: v.string(), token: v.string() });
export const erased = v.strictObject({ erased: v.string() });
export const endedSessions = v.strictObject({ ended_at: time });
export const backup = v.strictObject({
  id: v.string(),
  stored_format: int,
  started_at: time,
  region: v.optional(v.string()),
});
export const teamIds = listOf(v.string());
/** `policy` comes with the directory's first page. `erased` says that an account has gone since it was listed. */
export const savedPage = v.strictObject({
  rows: v.array(v.strictTuple([v.string(), v.string()])),
  next,
  policy: v.optional(v.string()),
  erased: v.optional(v.literal(true)),
});
export const restore = v.strictObject({ state: v.picklist(["new", "under-way", "finished"]) });
/** With no `next`, the object is whole. `skipped` says that an earlier run has put the account into service. */
export const loadedPage = v.strictObject({ next: v.optional(int), skipped: v.optional(v.literal(true)) });
export const step = v.strictObject({ next });
export const done = v.strictObject({});
export const restoreEnd = v.strictObject({ events: v.optional(v.literal("paused")) });
export const status = v.strictObject({
  status: v.picklist(["ok", "down"]),
  version: v.string(),
  policy_version: v.optional(int),
  events: v.optional(v.literal("paused")),
});
export const error = v.strictObject({
  error: v.string(),
  problems: v.optional(v.array(v.strictObject({ place: v.string(), message: v.string() }))),
});

export type Detail = v.InferOutput<typeof detail>;
export type Grant = v.InferOutput<typeof grant>;
export type Numbers = v.InferOutput<typeof numbers>;
export type Overrides = v.InferOutput<typeof overrides>;
export type Profile = v.InferOutput<typeof profile>;
export type KeySettings = v.InferOutput<typeof keySettings>;
export type Hold = v.InferOutput<typeof hold>;
export type NamedLimit = v.InferOutput<typeof namedLimit>;
export type Obstacle = v.InferOutput<typeof obstacle>;
export type RefusalView = v.InferOutput<typeof lastRefusal>;
export type Metered = v.InferOutput<typeof metered>;
export type Key = v.InferOutput<typeof key>;
export type Keys = v.InferOutput<typeof keys>;
export type MadeKey = v.InferOutput<typeof madeKey>;
export type Account = v.InferOutput<typeof account>;
export type Me = v.InferOutput<typeof me>;
export type Accounts = v.InferOutput<typeof accounts>;
export type Team = v.InferOutput<typeof team>;
export type Member = v.InferOutput<typeof member>;
export type Members = v.InferOutput<typeof members>;
export type Matches = v.InferOutput<typeof matches>;
export type Address = v.InferOutput<typeof address>;
export type Deposit = v.InferOutput<typeof deposit>;
export type Settlement = v.InferOutput<typeof settlement>;
export type Holds = v.InferOutput<typeof holds>;
export type UsageList = v.InferOutput<typeof usageList>;
export type Periods = v.InferOutput<typeof periods>;
export type Request = v.InferOutput<typeof request>;
export type Requests = v.InferOutput<typeof requests>;
export type Deposits = v.InferOutput<typeof deposits>;
export type Events = v.InferOutput<typeof events>;
export type Traffic = v.InferOutput<typeof traffic>;
export type Policy = v.InferOutput<typeof policy>;
export type Loss = v.InferOutput<typeof loss>;
export type PolicyCheck = v.InferOutput<typeof policyCheck>;
export type PolicyVersions = v.InferOutput<typeof policyVersions>;
export type PastPolicy = v.InferOutput<typeof pastPolicy>;
export type Dismissed = v.InferOutput<typeof dismissed>;
export type Audit = v.InferOutput<typeof audit>;
export type Token = v.InferOutput<typeof token>;
export type Tokens = v.InferOutput<typeof tokens>;
export type MadeToken = v.InferOutput<typeof madeToken>;
export type RestoreEnd = v.InferOutput<typeof restoreEnd>;
export type Erased = v.InferOutput<typeof erased>;
export type EndedSessions = v.InferOutput<typeof endedSessions>;
export type Backup = v.InferOutput<typeof backup>;
export type TeamIds = v.InferOutput<typeof teamIds>;
export type SavedPage = v.InferOutput<typeof savedPage>;
export type Restore = v.InferOutput<typeof restore>;
export type LoadedPage = v.InferOutput<typeof loadedPage>;
export type Done = v.InferOutput<typeof done>;
export type Step = v.InferOutput<typeof step>;
