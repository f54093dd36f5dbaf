import { NEVER, type Rule, sameCalendar } from "./rule.ts";

// A `day` here is a date, counted from 1 January 1970. A `month` is counted from that January.

export const HOUR_MS = 3_600_000;
export const DAY_MS = 86_400_000;
/** Longer than any one period, whatever the clocks do. */
const LONGEST_MS = { hour: 2 * HOUR_MS, day: 2 * DAY_MS, week: 8 * DAY_MS, month: 32 * DAY_MS };
/** 5 January 1970. */
const FIRST_MONDAY = 4;
const MEAN_MONTH_DAYS = 30.436875;
/** `Intl` takes these too, but they are not IANA names and they mislead: its BST is Bangladesh. */
const ICU_ABBREVIATION = /^(AC|AE|AG|AR|AS|BE|BS|CA|CN|CS|CT|EA|EC|IE|IS|JS|MI|NE|NS|PL|PN|PR|PS|SS|VS)T$/i;

/** Kept for each zone, since making a formatter takes far longer than using one. */
const formatters = new Map<string, Intl.DateTimeFormat>();
/** The last answer, since the next new counter most often has the same calendar and period. */
let last: { rule: Rule; from: number; boundary: number } | undefined;

/** The day in UTC. */
export const dayOf = (at: number): number => Math.floor(at / DAY_MS);

/** The first instant after `now` at which a new period begins. */
export function nextBoundary(now: number, rule: Rule): number {
  if (!(last && sameCalendar(last.rule, rule) && last.from <= now && now < last.boundary)) {
    last = { rule, from: now, boundary: findBoundary(now, rule) };
  }
  return last.boundary;
}

/** When the period that holds `now` began. A total has no calendar, so it begins now. */
export function periodStart(now: number, rule: Rule): number {
  if (rule.period === "total") return now;
  let start = now - LONGEST_MS[rule.period ?? "month"];
  for (let next = findBoundary(start, rule); next <= now; next = findBoundary(next, rule)) start = next;
  return start;
}

function findBoundary(now: number, { period, timeZone = "UTC", billingDay = 1 }: Rule): number {
  if (period === "total") return NEVER;
  const offset = offsetMs(now, timeZone);
  // An hour that a clock change repeats is a period of its own.
  if (period === "hour") return (Math.floor((now + offset) / HOUR_MS) + 1) * HOUR_MS - offset;
  const today = dayOf(now + offset);
  const earlierMonth = Math.floor(today / MEAN_MONTH_DAYS) - 1;
  for (let ahead = 0; ; ahead++) {
    const day = period === "day" || period === "week" ? today + ahead : billingDate(earlierMonth + ahead, billingDay);
    if (day <= today || (period === "week" && (day - FIRST_MONDAY) % 7 !== 0)) continue;
    const boundary = startOfDay(day, timeZone);
    if (boundary > now) return boundary;
  }
}

/** Whether this is an IANA zone's name, in any letter case, or an offset such as `+01:00`. */
export function isTimeZone(name: string): boolean {
  try {
    offsetMs(0, name);
    return !ICU_ABBREVIATION.test(name);
  } catch {
    return false;
  }
}

/** A month that is too short for the billing day uses its last day. */
function billingDate(month: number, billingDay: number): number {
  return Math.min(firstDayOf(month) + billingDay, firstDayOf(month + 1)) - 1;
}

/** Howard Hinnant's `days_from_civil`. Its years start in March, so that a leap day comes last. */
function firstDayOf(month: number): number {
  const sinceYear0 = 1970 * 12 + month - 2;
  const year = Math.floor(sinceYear0 / 12);
  const leapDays = Math.floor(year / 4) - Math.floor(year / 100) + Math.floor(year / 400);
  return 365 * year + leapDays + Math.floor((153 * (sinceYear0 % 12) + 2) / 5) - 719_468;
}

/** If a clock change repeats midnight, the day starts at the first. If it skips midnight, it starts at the change. */
function startOfDay(day: number, timeZone: string): number {
  const midnight = day * DAY_MS;
  const offsets = [offsetMs(midnight - DAY_MS, timeZone), offsetMs(midnight + DAY_MS, timeZone)] as const;
  return midnight - (offsets.find((offset) => offsetMs(midnight - offset, timeZone) === offset) ?? offsets[0]);
}

/** How far the zone's clocks are ahead of UTC at this instant. */
function offsetMs(at: number, timeZone: string): number {
  // The first formatter in an isolate loads the zone data, which the default zone does not need.
  if (timeZone === "UTC") return 0;
  const formatter = formatters.get(timeZone) ?? new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  formatters.set(timeZone, formatter);
  const [, sign, hours = 0, minutes = 0, seconds = 0] = /GMT(\D)(\d+):(\d+):?(\d+)?/.exec(formatter.format(at)) ?? [];
  return (sign === "+" ? 1000 : -1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}
