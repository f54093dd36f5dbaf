// What the console's first page and `esclusa top` both say about live traffic.
import { sumOf } from "../../traffic/live/figures.ts";
import type { Traffic } from "../api/views.ts";
import { numberFormat } from "../formats.ts";

type Decided = { admitted: number; refused: number };

/** Short, so that an incident that has just begun is not diluted by the calm before it. */
export const DEFAULT_RANGE = "1m";

const asWhole = numberFormat({ maximumFractionDigits: 0 });
const asSmall = numberFormat({ maximumSignificantDigits: 2 });

const roughText = (amount: number): string => (amount < 10 ? asSmall : asWhole)(amount);

const requestsOf = ({ admitted, refused }: Traffic): number => admitted + sumOf(refused);

/** The answer to a request from before the range is something to show too. */
export const isQuiet = (traffic: Traffic): boolean => requestsOf(traffic) + sumOf(traffic.origin.statuses) === 0;

/** Only none is 0%, and only all is 100%. */
export function percentText(part: number, whole: number): string {
  if (part <= 0) return "0%";
  if (part >= whole) return "100%";
  const percent = (100 * part) / whole;
  return percent < 0.1 ? "<0.1%" : percent > 99 ? ">99%" : `${roughText(percent)}%`;
}

export function latencyText(ms: number | null): string {
  if (ms === null) return "–";
  return ms < 1000 ? `${roughText(ms)} ms` : `${roughText(ms / 1000)} s`;
}

/** An account's or a route's part of all requests. */
export const partText = (traffic: Traffic, { admitted, refused }: Decided): string =>
  percentText(admitted + refused, requestsOf(traffic));

/** The largest first, each with its part of their sum. */
export function ranked(counts: Record<string, number>): { name: string; count: number; part: string }[] {
  const whole = sumOf(counts);
  return Object.entries(counts)
    .map(([name, count]) => ({ name, count, part: percentText(count, whole) }))
    .sort((a, b) => b.count - a.count);
}

export interface Headline {
  label: string;
  figure: string;
  detail: string;
}

export type Caller = Traffic["accounts" | "addresses"][number];

/** Accounts, and addresses with no key, the heaviest first. */
export const callersOf = ({ accounts, addresses }: Traffic): Caller[] =>
  [...accounts, ...addresses].sort((a, b) => b.admitted + b.refused - a.admitted - a.refused);

export const callerText = (caller: Caller): string =>
  "account" in caller ? caller.account : `${caller.address} (no key)`;

export interface Headlines extends Record<"refused" | "origin" | "limiter", Headline> {
  /** The heaviest caller, which is an account or an address with no key. */
  heaviest: (Headline & { caller: Caller }) | undefined;
}

/** What an operator on call needs first. */
export function headlinesOf(traffic: Traffic): Headlines {
  const seconds = Math.max(1, (Date.parse(traffic.to) - Date.parse(traffic.from)) / 1000);
  const requests = requestsOf(traffic);
  const latency = (label: string, { p50, p99 }: Traffic["limiter"]): Headline => ({
    label: `${label} p99`,
    figure: latencyText(p99),
    detail: `p50 ${latencyText(p50)}`,
  });
  const [caller] = callersOf(traffic);
  return {
    heaviest: caller && {
      caller,
      label: "account" in caller ? "Heaviest account" : "Heaviest address",
      figure: callerText(caller),
      detail: [
        `${partText(traffic, caller)} of requests`,
        `${roughText((caller.admitted + caller.refused) / seconds)}/s on average`,
        `${percentText(caller.refused, caller.admitted + caller.refused)} refused`,
      ].join(", "),
    },
    refused: {
      label: "Refused",
      figure: percentText(sumOf(traffic.refused), requests),
      detail: `of ${asWhole(requests)}`,
    },
    origin: latency("Origin", traffic.origin),
    limiter: latency("Limiter", traffic.limiter),
  };
}

export interface ShareState {
  tone: "good" | "warning" | "danger";
  state: string;
  text: string;
}

/** How a fair share stands now, in plain words. */
export function shareStateOf(share: Traffic["shares"][number]): ShareState {
  const { unit, limit, total, demand, level, overloaded, shadow } = share;
  const [is, are] = shadow ? ["would be", "would be"] : ["is", "are"];
  const sentences = [
    shadow && "It is in shadow, and sheds nothing.",
    `Callers ask for ${roughText(demand)} ${unit} a second.`,
    total < limit
      ? `The origin ${is} given at most ${roughText(total)}, in place of ${roughText(limit)}.`
      : `The origin can take ${roughText(limit)}.`,
    level !== null && `The heaviest accounts ${are} held to ${roughText(level)} a second, times their weight.`,
  ];
  const text = sentences.filter(Boolean).join(" ");
  if (overloaded) return { tone: "danger", state: "The origin is overloaded", text };
  if (level !== null) return { tone: "warning", state: shadow ? "Would shed" : "Shedding", text };
  if (total < limit) return { tone: "warning", state: "The origin is recovering", text };
  return { tone: "good", state: "Room for all", text };
}
