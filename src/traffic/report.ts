import * as v from "valibot";
import type { Shares } from "./fair-share/division.ts";

// A busy isolate reports what it has seen about once a second, and the answer has the shares. A report has at most a
// fixed number of accounts and routes. Past that they are a sample, with each count scaled up to stand for the rest.

export const MAX_NAMES = 64;
/** A policy has no more limits than this. */
const MAX_SHARES = 200;

const amount = v.pipe(v.number(), v.minValue(0), v.maxValue(1e18));
const positive = v.pipe(v.number(), v.minValue(1e-9), v.maxValue(1e18));
const name = v.pipe(v.string(), v.maxLength(600));
const few = <Item extends v.GenericSchema>(item: Item, most = MAX_NAMES) => v.pipe(v.array(item), v.maxLength(most));

const named = v.object({ name, admitted: amount, refused: amount });
const counts = (most: number) =>
  v.pipe(
    v.record(name, amount),
    v.check((given) => Object.keys(given).length <= most),
  );
const histogram = v.object({ sumMs: amount, buckets: counts(200) });

const figures = v.object({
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
const flow = v.object({
  /** An account's id, or an address. */
  name,
  isAddress: v.optional(v.literal(true)),
  /** Absent until the isolate has heard it from the account. */
  weight: v.optional(positive),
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

const share = v.object({ name, version: amount, limit: amount, windowMs: positive, flows: few(flow) });

export const reportSchema = v.object({
  isolate: name,
  /** When it was sent. */
  at: amount,
  /** How long it took these counts to come about. */
  spanMs: positive,
  /** It follows straight on the isolate's last report, so another is likely to follow it. */
  isSteady: v.boolean(),
  figures,
  shares: few(share, MAX_SHARES),
});

export type Named = v.InferOutput<typeof named>;
export type Histogram = v.InferOutput<typeof histogram>;
export type Figures = v.InferOutput<typeof figures>;
export type Flow = v.InferOutput<typeof flow>;
export type ShareReport = v.InferOutput<typeof share>;
export type Report = v.InferOutput<typeof reportSchema>;

export interface Answer {
  /** When to report next. */
  waitMs: number;
  /** There are few enough isolates for each to report a surge at once. */
  wantsSurges: boolean;
  /** By limit. One that has room is left out. */
  shares: [name: string, shares: Shares][];
}
