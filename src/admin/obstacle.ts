import { iso } from "../events/bodies.ts";
import { KINDS } from "../limits/kinds.ts";
import { ceilingOf, NEVER } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import type { Obstacle } from "./views.ts";

/** Says what has to happen, and when it will, before a call fits the limit that refuses it. */
export function obstacleOf(status: LimitStatus, now: number): Obstacle {
  const { name, per, unit, cost, used, held, remaining, overageLimit = 0, changesAt = NEVER } = status;
  const most = ceilingOf(status) + overageLimit;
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
