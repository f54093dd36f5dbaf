import { useContext } from "hono/jsx";
import { moneyText } from "../../policy/currency.ts";
import { NO_END, PERIOD_END } from "../api/times.ts";
import { dateFormat, numberFormat } from "../formats.ts";
import { PageCurrency } from "./currency.ts";

const asNumber = numberFormat({ maximumFractionDigits: 1 });
const asDate = dateFormat({ dateStyle: "medium", timeStyle: "short" });
const asDay = dateFormat({ dateStyle: "medium" });
const asSecond = dateFormat({ dateStyle: "medium", timeStyle: "medium" });
const asClock = dateFormat({ timeStyle: "medium" });
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB"];
const WINDOWS: Record<string, string> = { "1s": "second", "1m": "minute", "1h": "hour" };
const SPANS_S = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
] as const;

/** While a page is drawn, money is in the policy's currency. */
export function amountText(amount: number | string, unit?: string): string {
  if (typeof amount === "string") return amount === "unlimited" ? "Unlimited" : amount;
  const currency = unit === "money" && useContext(PageCurrency);
  if (currency) return moneyText(amount, currency);
  if (unit !== "bytes") return asNumber(amount);
  const power = Math.max(
    0,
    SIZES.findLastIndex((_, index) => Math.abs(amount) >= 1024 ** index),
  );
  return `${asNumber(amount / 1024 ** power)} ${SIZES[power]}`;
}

/** An amount that says what it is of, such as "20 credits" or "1 GiB". */
export function quantityText(amount: number, unit: string): string {
  if (unit === "bytes" || unit === "money") return amountText(amount, unit);
  return `${amountText(amount)} ${amount === 1 ? unit.replace(/^(request|credit|token)s$/, "$1") : unit}`;
}

/** A date and time in UTC, since a page with no script cannot know its reader's zone. */
export function dateText(iso: string): string {
  return `${asDate(new Date(iso))} UTC`;
}

export function expiryText(expiresAt: string): string {
  if (expiresAt === NO_END) return "Never";
  return expiresAt === PERIOD_END ? "With its period" : dateText(expiresAt);
}

export const secondText = (iso: string): string => `${asSecond(new Date(iso))} UTC`;

/** The end of a wait, with its date unless that is today's. It is rounded up, so that a call at this time is never early. */
export function endText(iso: string): string {
  const end = Math.ceil(Date.parse(iso) / 1000) * 1000;
  const format = asDay(end) === asDay(Date.now()) ? asClock : end % 60_000 === 0 ? asDate : asSecond;
  return `${format(end)} UTC`;
}

export const dayText = (day: string): string => asDay(new Date(day));

export function daysText(from: string, to: string): string {
  return from === to ? dayText(from) : `${dayText(from)} to ${dayText(to)}`;
}

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const nowIso = (): string => new Date(Date.now()).toISOString();

/** Such as "in 2 minutes 27 seconds". */
export function waitText(iso: string): string {
  return secondsText(Math.max(1, Math.ceil((Date.parse(iso) - Date.now()) / 1000)));
}

export const retryText = (waitS: number): string => `Try again ${secondsText(waitS)}.`;

export const agoText = (iso: string): string =>
  `${spanText(Math.max(1, Math.floor((Date.now() - Date.parse(iso)) / 1000)))} ago`;

const secondsText = (seconds: number): string => `in ${spanText(seconds)}`;

/** In the largest unit of which there are two, and the next. It is exact below two hours, and rounded up from there. */
function spanText(seconds: number): string {
  const spans = SPANS_S.slice(SPANS_S.findIndex(([, span]) => seconds >= 2 * span)).slice(0, 2);
  const step = spans.at(-1)?.[1] ?? 1;
  const rounded = Math.ceil(seconds / step) * step;
  const parts = spans.map(([unit, span], index) => {
    const count = Math.floor((rounded % (spans[index - 1]?.[1] ?? Infinity)) / span);
    return count > 0 && `${asNumber(count)} ${unit}${count === 1 ? "" : "s"}`;
  });
  return parts.filter(Boolean).join(" ");
}

interface Numbers {
  limit?: number | string;
  window?: string;
  burst?: number | string;
  period?: string;
  overage?: number | string;
  weight?: number;
}

/** Such as "1,000 per 10s, burst 50". A plan or an override may give only some of the numbers. */
export function numbersText({ limit, window, burst, period, overage, weight }: Numbers, unit?: string): string {
  const span = window ? (WINDOWS[window] ?? window) : period;
  const per = span === undefined || limit === "unlimited" ? "" : span === "total" ? " in total" : ` per ${span}`;
  const rate = limit === undefined ? window && `window ${window}` : amountText(limit, unit) + per;
  const bursts = burst !== undefined && `burst ${amountText(burst, unit)}`;
  const weighs = weight !== undefined && `weight ${weight}`;
  return [rate, bursts, overage !== undefined && overageText(overage, unit), weighs].filter(Boolean).join(", ");
}

function overageText(overage: number | string, unit?: string): string {
  if (overage === 0) return "no overage";
  return overage === "unlimited" ? "unlimited overage" : `overage up to ${amountText(overage, unit)}`;
}
