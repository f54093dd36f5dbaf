import * as z from "zod/mini";
import { KINDS } from "../limits/kinds.ts";
import { NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { iso } from "./views.ts";

export const namedLimit = z.object({
  name: z.string(),
  /** Absent if the limit has left the policy. */
  per: z.optional(z.enum(["account", "key", "ip", "team", "platform"])),
});

/** One thing that keeps a call from passing. docs/console.md explains each `until`. */
export const obstacle = z.object({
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
  ends_at: z.optional(z.iso.datetime()),
  /** When a timed override or plan ends, if that is sooner. The limit's numbers may then be others. */
  changes_at: z.optional(z.iso.datetime()),
  limit: z.optional(namedLimit),
  scope: z.optional(z.string()),
  /** Only for a limit of the account or the key, since any other counts the usage of others too. */
  figures: z.optional(z.object({ unit: z.string(), cost: z.int(), left: z.int(), held: z.int(), most: z.int() })),
});
export type Obstacle = z.infer<typeof obstacle>;

/** For a limit that a call does not fit. */
export function obstacleOf(status: LimitStatus, now: number): Obstacle {
  const { name, per, unit, cost, limit, used, held, remaining, burst, overageLimit = 0, changesAt = NEVER } = status;
  const most = (burst ?? limit) + overageLimit;
  const left = overageLimit > 0 ? Math.max(0, most - used - held) : remaining;
  const [until, endsAt] = endOf(status, most, now);
  return {
    until,
    ends_at: endsAt === undefined ? undefined : iso(endsAt),
    changes_at: changesAt < (endsAt ?? NEVER) ? iso(changesAt) : undefined,
    limit: { name, per },
    figures: per === "account" || per === "key" ? { unit, cost, left, held, most } : undefined,
  };
}

function endOf(status: LimitStatus, most: number, now: number): [until: Obstacle["until"], at?: number] {
  const { type, cost, waitMs, blockedUntil, onLease, resetsAt, holdsEndAt, deposited = 0 } = status;
  const { family, prepaid, countsHolds } = KINDS[type];
  if (waitMs !== NEVER && (family === "rate" || onLease))
    return [blockedUntil === undefined ? "room" : "block_ends", now + waitMs];
  if (prepaid) return ["deposit"];
  // A deposit ends with its period.
  if (resetsAt !== undefined && cost <= most - deposited) return ["period_ends", resetsAt];
  if (cost > most && most > 0) return ["smaller"];
  if (family !== "open" || most === 0) return ["raised"];
  return countsHolds ? ["holds_end", holdsEndAt] : ["work_ends"];
}
