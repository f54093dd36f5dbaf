import { type Cost, type Definition, followsCost } from "../limits/definition.ts";
import { isBilled, isRate } from "../limits/kinds.ts";
import type { LimitType, Per } from "../limits/rule.ts";
import { type InForce, isEnforced } from "./rules.ts";

/** What one request has taken from one limit. */
export interface LimitCharge {
  name: string;
  type: LimitType;
  per: Per;
  unit: string;
  amount: number;
  held?: boolean;
  /** A slot is free at `until`, unless it is renewed for another `ttlMs`. */
  slot?: { until: number; ttlMs: number };
  /** Set if the counter is in a team's or the platform's object, which has no policy to look in. */
  shared?: InForce;
}

export function chargeOf(definition: Definition, cost: Cost, holding: boolean, now: number): LimitCharge {
  const { name, type, per, unit, ttlMs } = definition;
  const line: LimitCharge = { name, type, per, unit, amount: cost[unit] ?? 0 };
  if (holding && !isRate(type) && type !== "concurrency") line.held = true;
  else if (ttlMs !== undefined) line.slot = { until: now + ttlMs, ttlMs };
  return line;
}

export function isEnforcedShare({ shared }: LimitCharge): boolean {
  return shared !== undefined && isEnforced(shared);
}

/** The lines at another cost. */
export function atCost(lines: LimitCharge[], cost: Cost): LimitCharge[] {
  return lines.map((line) => {
    const amount = cost[line.unit];
    return amount === undefined || line.slot || !followsCost(line) ? line : { ...line, amount };
  });
}

/** The lines once their hold is closed: credits and money are charged, and the rest is freed. */
export function withoutHold(lines: LimitCharge[]): LimitCharge[] {
  return lines.filter((line) => !line.held || isBilled(line.type)).map(({ held: _, ...line }) => line);
}

/** The lines once all that can be given back is. They stay, so that a late settlement can charge them. */
export function refunded(lines: LimitCharge[]): LimitCharge[] {
  return withoutHold(atCost(lines, Object.fromEntries(lines.map((line) => [line.unit, 0]))));
}

export function costOf(lines: LimitCharge[]): Cost {
  return Object.fromEntries(lines.filter(followsCost).map(({ unit, amount }) => [unit, amount]));
}
