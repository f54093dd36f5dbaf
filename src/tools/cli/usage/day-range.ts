import { InvalidArgumentError, Option } from "commander";
import * as v from "valibot";
import { usageQuery } from "../../../admin/api/inputs.ts";
import { addDays, type DayRange, dayAt } from "../../../admin/reports/usage.ts";
import { KEPT_DAYS } from "../../../core/history/days.ts";

const DEFAULT_DAYS = 30;

function day(text: string): string {
  if (!v.is(usageQuery, { from: text })) throw new InvalidArgumentError("Give a day such as 2027-01-31.");
  return text;
}

export function fromOption(note = `default: the ${DEFAULT_DAYS} days up to --to`): Option {
  return new Option("--from <day>", `the first day in UTC, as in 2027-01-01 (${note})`).argParser(day);
}

export function toOption(note = "default: today"): Option {
  return new Option("--to <day>", `the last day, which is included (${note})`).argParser(day);
}

export function rangeOf(options: Partial<DayRange>): DayRange {
  const { to = dayAt(Date.now()), from = addDays(to, 1 - DEFAULT_DAYS) } = options;
  if (from > to) throw new Error(`--from is ${from}, which is after the last day, ${to}`);
  return { from, to };
}

/** Why the figures of this range may not be all that there were, or will be. */
export function rangeWarnings({ from, to }: DayRange): string[] {
  const oldest = addDays(dayAt(Date.now()), -KEPT_DAYS);
  return [
    ...(from < oldest ? [`Usage is kept for ${KEPT_DAYS} days, so the days before ${oldest} are missing.`] : []),
    ...(to >= dayAt(Date.now()) ? [`${to} has not ended in UTC, so these figures may still grow.`] : []),
  ];
}
