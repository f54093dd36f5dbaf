import { Balance, type SavedBalance } from "./balance.ts";
import type { Counter } from "./counter.ts";
import { Gauge, type SavedGauge } from "./gauge.ts";
import type { Pages } from "./paged-queue.ts";
import { Quota, type SavedQuota } from "./quota.ts";
import type { LimitType, Per, Rule } from "./rule.ts";
import { type SavedWindow, SlidingWindow } from "./sliding-window.ts";
import { type SavedBucket, TokenBucket } from "./token-bucket.ts";

/** How one type of limit behaves. Code elsewhere asks this table, and does not compare types' names. */
export interface Kind {
  /**
   * - `rate`: usage leaves as time passes.
   * - `billed`: usage stays when the request is over, and customers are billed by it.
   * - `open`: it counts what is open now, and gives that back when the request or its hold ends.
   */
  family: "rate" | "billed" | "open";
  /** Kinds that name the same counter keep their usage when a limit changes from one to the other. */
  counter: string;
  create(rule: Rule, pages: Pages, saved: unknown): Counter;
  /** The default unit. */
  unit: string;
  /** The values that a limit's `per` may have. The first is the default. */
  per: readonly [Per, ...Per[]];
  /** What the policy check says of any other `per`, where a reason helps more than the list above. */
  wrongPerMessage?: string;
  /** A request under it costs money, whatever its unit is called. */
  money?: true;
  /** It has no `limit`: deposits are its whole ceiling. */
  prepaid?: true;
  /** It is an allowance of credits: `respond = "credits"` reports it, and a key import sets what is used of it. */
  credits?: true;
  hasBurst?: true;
  hasOverage?: true;
  /** It counts open holds, so only a route with a `hold` may name it. */
  countsHolds?: true;
  /** It takes a slot, which ends with the response. With `unless-held`, a route's hold keeps it instead. */
  slot?: "always" | "unless-held";
}

const ANY = ["account", "key", "ip", "team", "platform"] as const;

const quota: Kind["create"] = (rule, _pages, saved) => new Quota(rule, saved as SavedQuota | undefined);
const gauge =
  (freesSoon: boolean): Kind["create"] =>
  (rule, _pages, saved) =>
    new Gauge(rule, freesSoon, saved as SavedGauge | undefined);

export const KINDS: Readonly<Record<LimitType, Kind>> = {
  "sliding-window": {
    family: "rate",
    counter: "sliding-window",
    create: (rule, pages, saved) => new SlidingWindow(rule, pages, saved as SavedWindow | undefined),
    unit: "requests",
    per: ANY,
  },
  "token-bucket": {
    family: "rate",
    counter: "token-bucket",
    create: (rule, _pages, saved) => new TokenBucket(rule, saved as SavedBucket | undefined),
    unit: "requests",
    per: ANY,
    hasBurst: true,
  },
  quota: {
    family: "billed",
    counter: "quota",
    create: quota,
    unit: "credits",
    per: ANY,
    credits: true,
    hasOverage: true,
  },
  spend: { family: "billed", counter: "quota", create: quota, unit: "money", per: ANY, money: true },
  balance: {
    family: "billed",
    counter: "balance",
    create: (rule, _pages, saved) => new Balance(rule, saved as SavedBalance | undefined),
    unit: "money",
    per: ["account"],
    wrongPerMessage: "must be account: deposits go to accounts",
    money: true,
    prepaid: true,
  },
  concurrency: {
    family: "open",
    counter: "concurrency",
    create: gauge(true),
    unit: "requests",
    per: ANY,
    slot: "always",
  },
  pending: {
    family: "open",
    counter: "pending",
    create: gauge(false),
    unit: "requests",
    per: ["account", "key", "team", "platform"],
    wrongPerMessage: "cannot be ip: holds belong to accounts",
    countsHolds: true,
  },
  capacity: {
    family: "open",
    counter: "capacity",
    create: gauge(true),
    unit: "requests",
    per: ["platform", "team"],
    wrongPerMessage: "must be platform or team; use a concurrency limit for less",
    slot: "unless-held",
  },
};

export const LIMIT_TYPES = Object.keys(KINDS) as [LimitType, ...LimitType[]];

export function isRate(type: LimitType): boolean {
  return KINDS[type].family === "rate";
}

export function isBilled(type: LimitType): boolean {
  return KINDS[type].family === "billed";
}
