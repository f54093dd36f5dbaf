import type { Definition } from "../../../core/limits/definition.ts";
import { KINDS } from "../../../core/limits/kinds.ts";
import { shownLimit } from "../../../core/limits/rule.ts";
import { iso } from "../../../events/bodies.ts";
import { durationText } from "../../../policy/fields.ts";
import type { Share } from "../../../policy/policy.ts";
import type { PeakUsage } from "../peak-usage.ts";
import { isJudged } from "../replayed-limits.ts";
import type { ShareUsage } from "../replayed-shares.ts";
import type { Traffic } from "../traffic.ts";
import type { AccountReport, LimitReport, Timeline } from "./report.ts";

/** For each request, what refused it. */
export type Causes = (string | undefined)[];

const MAX_STEPS = 150;
const DAY_S = 86_400;
const STEPS_S = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200, DAY_S];

export function refusedAccounts({ accounts, times }: Traffic, causes: Causes): AccountReport[] {
  const requests = new Uint32Array(accounts.names.length);
  const refusals = new Map<number, Pick<AccountReport, "refused" | "by"> & { first: number; last: number }>();
  causes.forEach((cause, request) => {
    const number = accounts.at(request);
    (requests[number] as number)++;
    if (cause === undefined) return;
    const at = times.at(request);
    const own = refusals.get(number) ?? { refused: 0, by: {}, first: at, last: at };
    refusals.set(number, own);
    own.refused++;
    own.by[cause] = (own.by[cause] ?? 0) + 1;
    own.first = Math.min(own.first, at);
    own.last = Math.max(own.last, at);
  });
  return Array.from(refusals, ([number, { refused, by, first, last }]) => ({
    account: accounts.names[number] as string,
    requests: requests[number] as number,
    refused,
    by,
    first_refused_at: iso(first),
    last_refused_at: iso(last),
  })).sort((a, b) => b.refused - a.refused || (a.account < b.account ? -1 : 1));
}

export function refusedBy(accounts: AccountReport[], cause: string): number {
  return accounts.reduce((sum, { by }) => sum + (by[cause] ?? 0), 0);
}

export function limitReport(
  definition: Definition,
  usage: PeakUsage | undefined,
  accounts: AccountReport[],
  traffic: Traffic,
): LimitReport {
  const { name, type, per, unit, limit, windowMs, period, burst, overage } = definition;
  // The key column may hold secret keys, so the report names the key's account instead.
  const holders = traffic.scopes(per === "key" ? "account" : per);
  return {
    name,
    type,
    per,
    unit,
    limit: KINDS[type].prepaid ? null : shownLimit(limit),
    window: windowMs === undefined ? undefined : durationText(windowMs),
    period,
    burst,
    overage: overage ? shownLimit(overage) : undefined,
    judged: isJudged(definition),
    refused: refusedBy(accounts, name),
    accounts_refused: accounts.filter(({ by }) => by[name]).length,
    peak: usage?.peak ?? null,
    peak_by: (usage && holders.nameAt(usage.peakRequest)) || undefined,
    peak_at: usage && iso(traffic.times.at(usage.peakRequest)),
    smallest_limit: isJudged(definition) ? (usage?.smallest ?? null) : null,
  };
}

/** A fair share sheds by chance, so no limit is the smallest that refuses nothing. */
export function shareReport(
  { name, type, unit, limit, windowMs, shadow }: Share,
  { shed, peak, peakRequest }: ShareUsage,
  accounts: AccountReport[],
  { times }: Traffic,
): LimitReport {
  return {
    name,
    type,
    per: "platform",
    unit,
    limit,
    window: durationText(windowMs),
    judged: true,
    refused: refusedBy(accounts, name),
    accounts_refused: accounts.filter(({ by }) => by[name]).length,
    shadow_refused: shadow ? shed : undefined,
    peak,
    peak_at: iso(times.at(peakRequest)),
    smallest_limit: null,
  };
}

export function timeline({ times }: Traffic, causes: Causes, from: number, to: number): Timeline {
  const leastS = (to - from) / 1000 / MAX_STEPS;
  const stepMs = 1000 * (STEPS_S.find((step) => step >= leastS) ?? Math.ceil(leastS / DAY_S) * DAY_S);
  const start = from - (from % stepMs);
  const requests = new Array<number>(Math.floor((to - start) / stepMs) + 1).fill(0);
  const refused = [...requests];
  causes.forEach((cause, request) => {
    const step = Math.floor((times.at(request) - start) / stepMs);
    (requests[step] as number)++;
    if (cause !== undefined) (refused[step] as number)++;
  });
  return { start: iso(start), step_ms: stepMs, requests, refused };
}
