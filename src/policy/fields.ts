import * as v from "valibot";
import { DAY_MS, HOUR_MS } from "../core/limits/calendar.ts";
import { MAX_AMOUNT, UNLIMITED } from "../core/limits/rule.ts";
import { either, guarded, outline, record, withEntries } from "./containers.ts";

const MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: HOUR_MS, d: DAY_MS };
export const BYTES: Record<string, number> = {
  B: 1,
  KB: 1e3,
  MB: 1e6,
  GB: 1e9,
  TB: 1e12,
  KiB: 2 ** 10,
  MiB: 2 ** 20,
  GiB: 2 ** 30,
  TiB: 2 ** 40,
};
const LONGEST = "3660d";

function shown(input: unknown): string {
  const text = JSON.stringify(input, (_, part) => (typeof part === "bigint" ? `${part}n` : part)) ?? typeof input;
  return text.length > 60 ? `${text.slice(0, 57)}...` : text;
}

/** An error message that says what was expected, and what was there. */
export function expecting(what: string): (issue: { input?: unknown }) => string {
  return ({ input }) => (input === undefined ? `is missing: give ${what}` : `must be ${what}, not ${shown(input)}`);
}

function scaled(text: string, scales: Record<string, number>): number {
  const [, digits, unit = ""] = /^(\d+)(\D+)$/.exec(text) ?? [];
  return Number(digits) * (scales[unit] ?? Number.NaN);
}

/** A schema for text such as "10s" or "5MB", from `least` to `most`. It gives the amount in the smallest unit. */
function quantity(scales: Record<string, number>, least: string, most: string, what: string) {
  const pattern = new RegExp(`^\\d+(${Object.keys(scales).join("|")})$`);
  const inRange = (text: string): boolean => {
    const value = scaled(text, scales);
    return value >= scaled(least, scales) && value <= scaled(most, scales);
  };
  return v.pipe(
    matching(pattern, what),
    v.check((text) => !pattern.test(text) || inRange(text), expecting(`from ${least} to ${most}`)),
    v.transform((text) => scaled(text, scales)),
  );
}

/** A fraction is of another type, so a union answers it with all of its alternatives. */
export function integer(message?: v.ErrorMessage<v.GenericIssue>) {
  return v.pipe(
    v.custom<number>(Number.isSafeInteger as (input: unknown) => boolean, message),
    v.metadata({ type: "integer" }),
  );
}

export const finite = guarded(v.number(), Number.isFinite, "must be a finite number");

export function whole(least: number, most: number = MAX_AMOUNT) {
  const error = expecting(
    most === MAX_AMOUNT && least >= 0
      ? `a whole number of ${least} or more, with at most 15 digits`
      : `a whole number from ${least} to ${most}`,
  );
  return v.pipe(integer(error), v.minValue(least, error), v.maxValue(most, error));
}

/** In milliseconds. */
export function duration(least = "1ms", most = LONGEST) {
  return quantity(MS, least, most, 'a duration such as "500ms", "10s", "1m", "2h" or "1d"');
}

/** In bytes. */
export function size(most = "900TiB") {
  const what = 'a whole number, or for bytes a size such as "5MB" or "1GiB"';
  return either(
    [whole(0, scaled(most, BYTES)), quantity(BYTES, "0B", most, what)],
    expecting(`${what}, up to ${most}`),
  );
}

export const ceiling = either(
  [
    whole(0),
    size(),
    v.pipe(
      v.literal("unlimited"),
      v.transform(() => UNLIMITED),
    ),
  ],
  expecting(
    'a whole number of 0 or more with at most 15 digits, "unlimited", or for bytes a size from "0B" to "900TiB"',
  ),
);

const NAME_RULE = "a name: a letter, then up to 63 letters, digits, - or _";

/** Names become object keys, header values and parts of row keys. */
export const name = v.pipe(
  v.string(expecting(NAME_RULE)),
  v.regex(/^[A-Za-z][\w-]{0,63}$/, expecting(NAME_RULE)),
  v.check((text) => !(text in Object.prototype), expecting("a name that JavaScript does not reserve")),
);

/** The text that `duration` reads as `ms`, in the largest unit that fits. */
export function durationText(ms: number): string {
  const [unit, scale] = Object.entries(MS).findLast(([, scale]) => ms % scale === 0) as [string, number];
  return `${ms / scale}${unit}`;
}

export function oneOf<const Values extends readonly [string, ...string[]]>(values: Values) {
  return v.picklist(values, expecting(`one of ${values.join(", ")}`));
}

export const UNKNOWN_KEY = "is not a known key";
export const TABLE = expecting("a table of keys and values");

export function table<Shape extends v.ObjectEntries>(shape: Shape) {
  const message = `${UNKNOWN_KEY}; the keys here are ${Object.keys(shape).join(", ")}`;
  // An unknown key leaves the table's type whole, so the table's own checks still run.
  const unknown = v.pipe(
    v.unknown(),
    v.check(() => false, message),
  );
  return withEntries(
    outline<v.StrictObjectSchema<Shape, undefined>>({ type: "strict_object", entries: shape }),
    unknown,
    TABLE,
  );
}

export function list<Item extends v.GenericSchema>(item: Item, least = 0) {
  return v.pipe(v.array(item, expecting("a list")), v.minLength(least, "must not be empty"));
}

export function byName<Item extends v.GenericSchema>(item: Item) {
  return record(name, item, TABLE);
}

export function matching(pattern: RegExp, what: string) {
  return v.pipe(v.string(expecting(what)), v.regex(pattern, expecting(what)));
}
