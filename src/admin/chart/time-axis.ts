import { scaleUtc } from "d3-scale";
import { DAY_MS } from "../../core/limits/calendar.ts";
import { dateFormat } from "../formats.ts";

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

const asMonth = dateFormat({ month: "short", year: "numeric" });
const asDay = dateFormat({ day: "numeric", month: "short" });
const asMinute = dateFormat({ timeStyle: "short" });
const asSecond = dateFormat({ timeStyle: "medium" });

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
  const day = isMonthly ? asMonth : asDay;
  const time = hasSeconds(dates) ? asSecond : asMinute;
  // A day's label stands under the middle of its bar.
  const shiftMs = stepMs === DAY_MS ? DAY_MS / 2 : 0;
  return dates.map((date) => ({ at: +date + shiftMs, label: (+date % DAY_MS === 0 ? day : time)(date) }));
}
