import { scaleUtc } from "d3-scale";

const DAY_MS = 86_400_000;
/** A time with seconds takes the room of this many other labels. */
const SECONDS_WIDTH = 1.5;

export interface Steps {
  /** When the first step begins. */
  start: number;
  stepMs: number;
  count: number;
}

export interface Tick {
  at: number;
  label: string;
}

const formatOf = (options: Intl.DateTimeFormatOptions): Intl.DateTimeFormat =>
  new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });

const hasSeconds = (dates: Date[]): boolean => dates.some((date) => date.getUTCSeconds() > 0);

/** At most `most` round instants in UTC, with their labels. */
export function timeTicks({ start, stepMs, count }: Steps, most: number): Tick[] {
  const end = start + count * stepMs;
  const scale = scaleUtc([start, end], [0, 1]);
  const grainMs = stepMs >= DAY_MS ? DAY_MS : 1000;
  let dates: Date[] = [];
  // D3 takes the number of ticks as a hint, and may give twice as many.
  for (let hint = most; hint > 0; hint--) {
    dates = scale.ticks(hint).filter((date) => +date < end && +date % grainMs === 0);
    if (dates.length * (hasSeconds(dates) ? SECONDS_WIDTH : 1) <= most) break;
  }
  const isMonthly = dates.length > 1 && dates.every((date) => date.getUTCDate() === 1 && +date % DAY_MS === 0);
  const day = formatOf(isMonthly ? { month: "short", year: "numeric" } : { day: "numeric", month: "short" });
  const time = formatOf({ timeStyle: hasSeconds(dates) ? "medium" : "short" });
  // A day's label stands under the middle of its bar.
  const shiftMs = stepMs === DAY_MS ? DAY_MS / 2 : 0;
  return dates.map((date) => ({ at: +date + shiftMs, label: (+date % DAY_MS === 0 ? day : time).format(date) }));
}
