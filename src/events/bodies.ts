import type { ClosedPeriod, LedgerEvent, PaidRequest, StoredEvent } from "../core/history/entries.ts";
import type { Cost } from "../core/limits/definition.ts";
import { overageOf } from "../core/limits/quota.ts";
import { NEVER, shownLimit } from "../core/limits/rule.ts";
import { ERASED, subjectOf } from "../core/protocol/commands.ts";

// The JSON of events. Periods and requests look the same in an event as in the admin API.

export const iso = (at: number): string => new Date(at).toISOString();

export interface ShownPeriod {
  limit: string;
  key?: string;
  unit?: string;
  start: string;
  end: string;
  plan: string | null;
  used: number;
  included: number | "unlimited";
  granted: number;
  overage: number;
  used_in_shadow?: number;
  revision: number;
  shadow?: boolean;
}

export interface ShownRequest {
  request_id: string;
  at: string;
  key: string | null;
  route: string | null;
  model?: string;
  tokens?: { input: number; cached: number; output: number };
  cost: Cost;
  held?: Cost;
  estimated: boolean;
  running?: true;
}

export interface EventBody {
  type: LedgerEvent["type"];
  timestamp: string;
  data: Record<string, unknown>;
}

export function showPeriod(period: ClosedPeriod): ShownPeriod {
  const { shownAs: limit = period.limit, key, unit, start, end, used, included, revision, shadow } = period;
  const figures = {
    plan: period.planName ?? period.plan ?? null,
    used,
    included: shownLimit(included),
    granted: period.granted ?? 0,
    overage: shadow ? 0 : overageOf(period),
    used_in_shadow: period.inShadow || undefined,
  };
  return { limit, key, unit, start: iso(start), end: iso(end), ...figures, revision, shadow };
}

export function showRequest({
  id,
  at,
  key,
  route,
  model,
  tokens: counts,
  cost,
  held,
  estimated,
  running,
}: PaidRequest): ShownRequest {
  const tokens = counts && { input: counts[0], cached: counts[1], output: counts[2] };
  return {
    request_id: id,
    at: iso(at),
    key: key ?? null,
    route: route ?? null,
    model,
    tokens,
    cost,
    held,
    estimated,
    running,
  };
}

/** `object` is the name of the object that made the event. */
export function eventBody(object: string, { at, event }: StoredEvent): EventBody {
  const { per, id } = subjectOf(object);
  const about = per === "platform" ? { platform: true } : { [per === ERASED ? "account" : per]: id };
  return { type: event.type, timestamp: iso(at), data: { ...about, ...dataOf(event) } };
}

function dataOf(event: LedgerEvent): object {
  switch (event.type) {
    case "limit.reached": {
      const { limit, key, unit, percent, used, included, start, end } = event;
      return { limit, key, unit, percent, used, included, start: iso(start), end: end === NEVER ? null : iso(end) };
    }
    case "balance.low":
      return { limit: event.limit, unit: event.unit, remaining: event.remaining, alert_below: event.below };
    case "period.closed":
      return showPeriod(event.period);
    case "request.estimated":
      return showRequest(event.request);
  }
}
