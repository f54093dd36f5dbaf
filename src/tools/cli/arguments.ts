import { type Command, InvalidArgumentError, Option } from "commander";
import * as v from "valibot";
import { isoDay, zonedTime } from "../../admin/api/times.ts";
import { duration } from "../../policy/fields.ts";

export type Pairs = Record<string, string>;

export interface OverrideOptions {
  limit?: Pairs;
  window?: Pairs;
  burst?: Pairs;
  overage?: Pairs;
  weight?: Pairs;
  until?: string | number;
  end?: string[];
  remove?: string[];
}

/** How `keys import` and `replay` both read a table. */
export const TABLE_HELP = `
A table is UTF-8, gzipped or not, with commas, semicolons, tabs or | between
cells, and its header in the first 50 lines. Case, spaces and punctuation in
names are ignored. Numbers are whole, and may be grouped, as in 12 345. A line is
read up to 65,536 characters, and a quoted cell up to 100 lines. A line of over
64 MB, or a second header with other columns, stops the command.`;

export function integer(text: string): number {
  if (!/^-?\d{1,15}$/.test(text)) throw new InvalidArgumentError("Give a whole number, in digits alone.");
  return Number(text);
}

export function positive(text: string): number {
  if (integer(text) < 1) throw new InvalidArgumentError("Give 1 or more.");
  return Number(text);
}

/** Collects the values of a repeated option. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** Collects the values of a repeated option, each of which may be a list with commas. */
export function commaList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(",").flatMap((each) => each.trim() || [])];
}

/** A time to come, as the admin API takes it, from a duration, a day or a time with its zone. */
export function futureTime(text: string): string | number {
  const span = v.safeParse(duration(), text);
  if (span.success) return Date.now() + span.output;
  const time = v.safeParse(isoDay(), text).success ? `${text}T00:00:00Z` : text;
  if (!v.safeParse(zonedTime(), time).success)
    throw new InvalidArgumentError("Give a duration such as 7d, a day such as 2027-02-01, or 2027-02-01T09:00:00Z.");
  if (Date.parse(time) <= Date.now()) throw new InvalidArgumentError("That time is past.");
  return time;
}

/** Collects a repeated NAME=VALUE. */
export function pairs(text: string, earlier: Pairs = {}): Pairs {
  const [, name, value] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (name === undefined || value === undefined) throw new InvalidArgumentError("Give a name, = and a value.");
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`${name} is given twice.`);
  return { ...earlier, [name]: value };
}

/** Turns digits into a number. Other text, such as "1GiB" or "unlimited", is passed on for the gateway to check. */
export function amount(text: string): number | string {
  return /^\d+$/.test(text) ? Number(text) : text;
}

function decimal(text: string): number | string {
  return /^\d*\.?\d+$/.test(text) ? Number(text) : text;
}

export function thousandsOption(): Option {
  return new Option("--thousands <mark>", "what separates thousands in a number such as 1.234").choices([",", "."]);
}

export function dateOrderOption(): Option {
  return new Option("--date-order <order>", "how to read a date such as 01/02/2027").choices(["dmy", "mdy"]);
}

export function dropOption(): Option {
  return new Option("--drop <names>", "limits and plans that may be lost, as in balance,pro").argParser(commaList);
}

function untilOption(): Option {
  const description = "when these overrides end: 2027-02-01T00:00:00Z, or from now, as in 7d";
  return new Option("--until <time>", description).argParser(futureTime);
}

export function withOverrides(command: Command, until: Option = untilOption()): Command {
  return command
    .option("--limit <name=amount>", "override a limit, as in read=5000 or read=unlimited; repeatable", pairs)
    .option("--window <name=duration>", "override a rate limit's window, as in read=10s", pairs)
    .option("--burst <name=amount>", "override a token bucket's burst", pairs)
    .option("--overage <name=amount>", "override how much a quota admits past its limit: a number, or unlimited", pairs)
    .addOption(until)
    .option("--end <name>", "end a limit's timed override now, so that its standing one comes back", repeated)
    .option("--remove <name>", "remove a limit's overrides, timed and standing", repeated)
    .addHelpText(
      "after",
      "\nAn override keeps the numbers that you do not name. null removes one, as in --burst read=null.",
    );
}

/** The `overrides` of a call's body, if the options give any. `timesPlan` says that `--until` has another use too. */
export function overridesOf(options: OverrideOptions, timesPlan = false): Record<string, object | null> | undefined {
  const overrides = new Map<string, object | null>();
  for (const field of ["limit", "window", "burst", "overage", "weight"] as const) {
    const read = field === "weight" ? decimal : amount;
    for (const [name, value] of Object.entries(options[field] ?? {}))
      overrides.set(name, {
        ...overrides.get(name),
        [field]: value === "null" ? null : read(value),
        until: options.until,
      });
  }
  if (options.until !== undefined && overrides.size === 0 && !timesPlan)
    throw new Error(
      "--until needs something to end: give --limit, --window, --burst or --overage, or an account's --plan or --weight",
    );
  for (const name of new Set(options.end)) {
    if (overrides.has(name)) throw new Error(`The override of ${name} is both set and ended`);
    overrides.set(name, { until: null });
  }
  for (const name of options.remove ?? []) {
    if (overrides.get(name)) throw new Error(`The override of ${name} is both changed and removed`);
    overrides.set(name, null);
  }
  return overrides.size > 0 ? Object.fromEntries(overrides) : undefined;
}

/**
 * A PATCH's body. It throws if there is no change, since an empty PATCH would succeed and seem to have done
 * something.
 */
export function changes(body: object): object {
  if (Object.values(body).every((value) => value === undefined))
    throw new Error("Nothing to change; --help lists the options");
  return body;
}

/** Commander gives false for --no-plan and its like, and the API takes null. */
export function orNull<Value>(given: Value | false): Value | null {
  return given === false ? null : given;
}
