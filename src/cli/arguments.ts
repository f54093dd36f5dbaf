import { type Command, InvalidArgumentError, Option } from "commander";
import { duration } from "../policy/fields.ts";

export type Pairs = Record<string, string>;

export interface OverrideOptions {
  limit?: Pairs;
  window?: Pairs;
  burst?: Pairs;
  overage?: Pairs;
  until?: string | number;
  remove?: string[];
}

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

export function thousandsOption(): Option {
  return new Option("--thousands <mark>", "what separates thousands in a number such as 1.234").choices([",", "."]);
}

export function withOverrides(command: Command): Command {
  return command
    .option("--limit <name=amount>", "override a limit, as in read=5000 or read=unlimited; repeatable", pairs)
    .option("--window <name=duration>", "override a rate limit's window, as in read=10s", pairs)
    .option("--burst <name=amount>", "override a token bucket's burst", pairs)
    .option("--overage <name=amount>", "override how much a quota admits past its limit: a number, or unlimited", pairs)
    .option("--until <time>", "when these overrides end: 2027-02-01T00:00:00Z, or from now, as in 7d", until)
    .option("--remove <name>", "remove a limit's override", repeated);
}

function until(text: string): string | number {
  const span = duration().safeParse(text);
  if (span.success) return Date.now() + span.data;
  if (Date.parse(text) <= Date.now()) throw new InvalidArgumentError("That time is past.");
  return text;
}

/** The `overrides` of a call's body, if the options give any. */
export function overridesOf(options: OverrideOptions): Record<string, object | null> | undefined {
  const overrides = new Map<string, object | null>();
  for (const field of ["limit", "window", "burst", "overage"] as const) {
    for (const [name, value] of Object.entries(options[field] ?? {}))
      overrides.set(name, { ...overrides.get(name), [field]: amount(value), until: options.until });
  }
  if (options.until !== undefined && overrides.size === 0)
    throw new Error("--until ends an override: give --limit, --window, --burst or --overage with it");
  for (const name of options.remove ?? []) {
    if (overrides.get(name)) throw new Error(`The override of ${name} is both set and removed`);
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
