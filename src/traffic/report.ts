import * as z from "zod/mini";
import type { Shares } from "./fair-share/division.ts";

// A busy isolate reports what it has seen about once a second, and the answer has the shares. A report has at most a
// fixed number of accounts and routes. Past that they are a sample, with each count scaled up to stand for the rest.

export const MAX_NAMES = 64;
/** A policy has no more limits than this. */
const MAX_SHARES = 200;

const amount = z.number().check(z.minimum(0), z.maximum(1e18));
const positive = z.number().check(z.minimum(1e-9), z.maximum(1e18));
const name = z.string().check(z.maxLength(600));
const few = <Item extends z.ZodMiniType>(item: Item, most = MAX_NAMES): z.ZodMiniArray<Item> =>
  z.array(item).check(z.maxLength(most));

const named = z.object({ name, admitted: amount, refused: amount });
const counts = (most: number): z.ZodMiniRecord<typeof name, typeof amount> =>
  z.record(name, amount).check(z.refine((given) => Object.keys(given).length <= most));
const histogram = z.object({ sumMs: amount, buckets: counts(200) });

const figures = z.object({
  admitted: amount,
  /** By reason: the calls that were refused, and the admitted ones that something in shadow would have refused. */
  refused: counts(100),
  shadow: counts(100),
  statuses: counts(600),
  origin: histogram,
  limiter: histogram,
  accounts: few(named),
  /** Of the requests that had no account. */
  addresses: few(named),
  routes: few(named),
});

/** What one account, or one address with no key, has asked of a fair share. */
const flow = z.object({
  /** An account's id, or an address. */
  name,
  isAddress: z.optional(z.literal(true)),
  /** Absent until the isolate has heard it from the account. */
  weight: z.optional(positive),
  /** How many calls it made. This is not scaled up in a sample, so it tells how far the rest can be trusted. */
  calls: amount,
  /** In the limit's unit: what went on to the origin, what other limits refused, and what was shed. */
  passed: amount,
  refused: amount,
  shed: amount,
  /** In the limit's unit: what the origin answered without a sign of failure, however late. */
  served: amount,
  /** The calls that were answered or became slow, and how many of those failed or were slow. */
  judged: amount,
  failed: amount,
  slow: amount,
});

const share = z.object({ name, version: amount, limit: amount, windowMs: positive, flows: few(flow) });

export const reportSchema = z.object({
  isolate: name,
  /** When it was sent. */
  at: amount,
  /** How long it took these counts to come about. */
  spanMs: positive,
  /** It follows straight on the isolate's last report, so another is likely to follow it. */
  isSteady: z.boolean(),
  figures,
  shares: few(share, MAX_SHARES),
});

export type Named = z.infer<typeof named>;
export type Histogram = z.infer<typeof histogram>;
export type Figures = z.infer<typeof figures>;
export type Flow = z.infer<typeof flow>;
export type ShareReport = z.infer<typeof share>;
export type Report = z.infer<typeof reportSchema>;

export interface Answer {
  /** When to report next. */
  waitMs: number;
  /** There are few enough isolates for each to report a surge at once. */
  wantsSurges: boolean;
  /** By limit. One that has room is left out. */
  shares: [name: string, shares: Shares][];
}
