const NUMBER = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
const DATE = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" });
const DAY = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeZone: "UTC" });
const SECOND = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium", timeZone: "UTC" });
const RELATIVE = new Intl.RelativeTimeFormat("en");
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB"];
const WINDOWS: Record<string, string> = { "1s": "second", "1m": "minute", "1h": "hour" };
const SPANS_S = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

export function amountText(amount: number | string, unit?: string): string {
  if (typeof amount === "string") return amount === "unlimited" ? "Unlimited" : amount;
  if (unit !== "bytes") return NUMBER.format(amount);
  const power = Math.max(
    0,
    SIZES.findLastIndex((_, index) => Math.abs(amount) >= 1024 ** index),
  );
  return `${NUMBER.format(amount / 1024 ** power)} ${SIZES[power]}`;
}

/** A date and time in UTC, since a page with no script cannot know its reader's zone. */
export function dateText(iso: string): string {
  return `${DATE.format(new Date(iso))} UTC`;
}

export const secondText = (iso: string): string => `${SECOND.format(new Date(iso))} UTC`;
export const dayText = (day: string): string => DAY.format(new Date(day));

export function daysText(from: string, to: string): string {
  return from === to ? dayText(from) : `${dayText(from)} to ${dayText(to)}`;
}

/** A unit's name, to head a column or a chart. */
export const unitText = (unit: string): string => unit.charAt(0).toUpperCase() + unit.slice(1);

export const nowIso = (): string => new Date(Date.now()).toISOString();

/** Such as "in 3 hours". A larger unit is used only from two of it, so that rounding never misleads by much. */
export function waitText(iso: string): string {
  return secondsText(Math.max(1, Math.ceil((Date.parse(iso) - Date.now()) / 1000)));
}

export const retryText = (waitS: number): string => `Try again ${secondsText(waitS)}.`;

function secondsText(seconds: number): string {
  const [unit, span] = SPANS_S.find(([, span]) => seconds >= 2 * span) ?? ["second", 1];
  return RELATIVE.format(Math.round(seconds / span), unit);
}

interface Numbers {
  limit?: number | string;
  window?: string;
  burst?: number | string;
  period?: string;
  overage?: number | string;
}

/** Such as "1,000 per 10s, burst 50". A plan or an override may give only some of the numbers. */
export function numbersText({ limit, window, burst, period, overage }: Numbers, unit?: string): string {
  const span = window ? (WINDOWS[window] ?? window) : period;
  const per = span === undefined || limit === "unlimited" ? "" : span === "total" ? " in total" : ` per ${span}`;
  const rate = limit === undefined ? window && `window ${window}` : amountText(limit, unit) + per;
  const bursts = burst !== undefined && `burst ${amountText(burst, unit)}`;
  return [rate, bursts, overage !== undefined && overageText(overage, unit)].filter(Boolean).join(", ");
}

function overageText(overage: number | string, unit?: string): string {
  if (overage === 0) return "no overage";
  return overage === "unlimited" ? "unlimited overage" : `overage up to ${amountText(overage, unit)}`;
}
