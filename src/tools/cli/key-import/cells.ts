import { newKey } from "../../../admin/api/inputs.ts";
import { DAY_MS } from "../../../core/limits/calendar.ts";
import { ID_RULE, isId } from "../../../identity/ids.ts";
import { examine } from "../../../policy/problems.ts";
import { REGIONS, scopes as scopeList } from "../../../policy/schema.ts";
import { Ambiguous, checkDigits, type Thousands, wholeNumber } from "../../table/cells.ts";
import { type DateOrder, TimeReader } from "../../table/time.ts";
import type { Field } from "./columns.ts";

/** A disabled key is imported as expired, which an operator can undo. A revocation is for good. */
export type KeyState = "active" | "disabled" | "revoked";

export type CellValue = string | number | string[] | undefined;

export interface Terms {
  plans: string[];
  /** The scopes that the policy's routes ask for. */
  scopes: string[];
  thousands?: Thousands;
  dateOrder?: DateOrder;
}

/** A cell is wrong. The message follows the field's name and value. */
class InvalidCell extends Error {}

/** What a database writes for no value. */
const NULL = /^(|NULL|\\N)$/;
const YES = /^(true|yes|y|t|1|on)$/i;
const NO = /^(false|no|n|f|0|off)$/i;
const NO_TIME = /^(never|none|null|nil|n\/a|-|infinity|no expiry|no expiration)$/i;
/** Databases write a day in the year 9999 for "never". */
const END_OF_TIME = Date.UTC(9999, 0, 1);
const STATES: Record<KeyState, string[]> = {
  active: ["active", "enabled", "valid", "live", "ok"],
  disabled: ["disabled", "inactive", "deactivated", "suspended", "paused", "blocked", "expired"],
  revoked: ["revoked", "deleted"],
};

export const isEmpty = (text: string): boolean => NULL.test(text);

export function isCellFault(error: unknown): error is Error {
  return error instanceof InvalidCell || error instanceof Ambiguous;
}

/** Reads the cells of one key file. */
export class KeyCells {
  readonly #terms: Terms;
  readonly #expiries: TimeReader;
  readonly #marks: TimeReader;

  constructor(terms: Terms) {
    this.#terms = terms;
    this.#expiries = new TimeReader(terms.dateOrder);
    this.#marks = new TimeReader(terms.dateOrder);
  }

  /** Some expiry had no zone, and was read as UTC. */
  get zoneless(): boolean {
    return this.#expiries.zoneless;
  }

  /** Undefined if the cell sets nothing. Throws `InvalidCell` or `Ambiguous`. */
  read(field: Field, text: string): CellValue {
    const { plans, scopes, thousands } = this.#terms;
    // Some exports leave a box that is not ticked empty, and others a value that was never set.
    if (isEmpty(text)) return field === "active" ? wrong("is empty; write true or false") : undefined;
    if (text.includes("\uFFFD")) throw new InvalidCell('is not UTF-8 text. Save the file as "CSV UTF-8"');
    switch (field) {
      case "account":
      case "id":
      case "name":
      case "team":
        checkDigits(text);
        return isId(text) ? text : wrong(`must be ${ID_RULE}`);
      case "key":
      case "sha256": {
        checkDigits(text);
        const parsed = examine(newKey.entries[field], text);
        return parsed.output ?? wrong(parsed.problems[0]?.message as string);
      }
      case "expiry": {
        if (NO_TIME.test(text)) return undefined;
        // A day with no time stands for its start, so that no key lives longer than it was meant to.
        const time =
          this.#expiries.readDay(text) ??
          wrong('must be a time such as 2027-01-31 or 2027-01-31T09:00:00Z, or "never"');
        return time < END_OF_TIME ? time : undefined;
      }
      case "scopes":
        return scopesOf(text, scopes);
      case "plan":
        return (
          among(plans, text) ?? wrong(`is not in the gateway's policy, whose plans are: ${plans.join(", ") || "none"}`)
        );
      case "region":
        return among(REGIONS, text) ?? wrong(`must be one of ${REGIONS.join(", ")}`);
      case "billing day": {
        const day = wholeNumber(text.replace(/(st|nd|rd|th)$/i, ""), thousands) ?? 0;
        return day >= 1 && day <= 31 ? day : wrong("must be a day of the month, from 1 to 31");
      }
      case "credits used":
        return wholeNumber(text, thousands) ?? wrong("must be a whole number of 0 or more");
      case "status":
        return (
          Object.entries(STATES).find(([, words]) => words.includes(text.toLowerCase()))?.[0] ??
          wrong(`does not say whether the key works; write one of ${Object.keys(STATES).join(", ")}`)
        );
      case "revoked":
      case "disabled":
        return this.#isMarked(text) ? field : "active";
      case "active":
        return YES.test(text) ? "active" : NO.test(text) ? "disabled" : wrong("must be true or false");
    }
  }

  /** A column such as `revoked` holds true or false, or the time at which it happened. */
  #isMarked(text: string): boolean {
    if (NO.test(text) || NO_TIME.test(text)) return false;
    if (YES.test(text)) return true;
    const time = this.#marks.readDay(text) ?? wrong("must be true, false or a time");
    // A time with no zone may be ahead of UTC by most of a day.
    return time < Date.now() + DAY_MS || wrong("is in the future; move it to the expiry column");
  }
}

/** Reads a plain list, or an array as JSON, Python or PostgreSQL writes it. Undefined stands for every scope. */
function scopesOf(text: string, known: string[]): string[] | undefined {
  const words = text
    .replace(/^\[(.*)\]$|^\{(.*)\}$/s, "$1$2")
    .split(/[\s,;|]+/)
    .flatMap((word) => word.replace(/^(["'])(.*)\1$/, "$2") || []);
  // Split into words, "no write" or {"write": false} would grant what it denies.
  const isProse = words.some((word) => /["'{}[\]()]|[:=]$|^(no|not|except|but|without|true|false)$/i.test(word));
  if (isProse || !examine(scopeList, words).output) wrong("must be a list such as read,write");
  if (words.length === 1 && words[0] === "*") return undefined;
  return [...new Set(words.map((word) => among(known, word) ?? word))].sort();
}

function among(names: readonly string[], text: string): string | undefined {
  if (names.includes(text)) return text;
  const alike = names.filter((name) => name.toLowerCase() === text.toLowerCase());
  return alike.length === 1 ? alike[0] : undefined;
}

function wrong(message: string): never {
  throw new InvalidCell(message);
}
