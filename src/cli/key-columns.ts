import { newKey } from "../admin/inputs.ts";
import { ID_RULE, isId } from "../identity/ids.ts";
import { REGIONS } from "../policy/schema.ts";
import { Ambiguous, checkDigits, type Thousands, wholeNumber } from "../table/cells.ts";

/** The names that each field's column may have in a header, in order of preference. */
export const SPELLINGS = {
  account: [
    "account",
    "account id",
    "customer id",
    "customer",
    "tenant id",
    "tenant",
    "user id",
    "user",
    "account name",
  ],
  key: ["key", "api key", "secret key", "api token", "token", "secret"],
  sha256: ["sha256", "key sha256", "sha256 hash", "key hash", "api key hash", "hash"],
  id: ["key id", "api key id", "id"],
  team: ["team", "team id", "team name"],
  plan: ["plan", "plan name", "plan id", "tier"],
  "billing day": ["billing day", "billing day of month", "bill day"],
  "credits used": ["credits used", "used credits", "used"],
  region: ["region"],
  status: ["status", "state", "key status"],
  revoked: ["revoked", "revoked at", "disabled", "suspended", "deleted"],
  active: ["active", "enabled", "is active"],
} as const;

export type Field = keyof typeof SPELLINGS;

export interface Terms {
  plans: string[];
  thousands: Thousands | undefined;
}

/** A cell is wrong. The message follows the field's name and value. */
class InvalidCell extends Error {}

const NO = /^(false|no|n|f|0)$/i;
const OUT_OF_USE = "marks a key that is out of use, and importing it would make it work. Remove the row";

/** A cell that is not empty, as the admin API takes it. Throws `InvalidCell` or `Ambiguous`. */
export function readCell(field: Field, text: string, { plans, thousands }: Terms): string | number {
  if (text.includes("\uFFFD")) throw new InvalidCell('is not UTF-8 text. Save the file as "CSV UTF-8"');
  switch (field) {
    case "account":
    case "id":
    case "team":
      checkDigits(text);
      return isId(text) ? text : wrong(`must be ${ID_RULE}`);
    case "key":
    case "sha256": {
      checkDigits(text);
      const parsed = newKey.shape[field].safeParse(text);
      return parsed.data ?? wrong(parsed.error?.issues[0]?.message as string);
    }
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
      return /revoked|disabled|inactive|suspended|deleted|expired|blocked/i.test(text) ? wrong(OUT_OF_USE) : text;
    case "revoked":
      return NO.test(text) ? text : wrong(OUT_OF_USE);
    case "active":
      return NO.test(text) ? wrong(OUT_OF_USE) : text;
  }
}

export function isCellFault(error: unknown): error is Error {
  return error instanceof InvalidCell || error instanceof Ambiguous;
}

function among(names: readonly string[], text: string): string | undefined {
  if (names.includes(text)) return text;
  const alike = names.filter((name) => name.toLowerCase() === text.toLowerCase());
  return alike.length === 1 ? alike[0] : undefined;
}

function wrong(message: string): never {
  throw new InvalidCell(message);
}
