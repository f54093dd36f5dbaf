import { columnName, type HeaderSigns, type Table } from "../../table/table.ts";

/** The names that each field's column may have in a header, in order of preference. */
const SPELLINGS = {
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
  name: ["key name", "api key name", "token name", "name", "key label", "label"],
  expiry: [
    ...["expires at", "expires", "expires on", "expire at", "expire date", "expire time", "expired at", "key expiry"],
    ...["expiry", "expiry date", "expiry time", "expiration", "expiration date", "expiration time", "exp"],
    ...["valid until", "valid till", "valid to", "valid through", "not after"],
  ],
  scopes: ["scopes", "scope", "permissions", "permission", "key scopes", "allowed scopes"],
  team: ["team", "team id", "team name"],
  plan: ["plan", "plan name", "plan id", "tier"],
  "billing day": ["billing day", "billing day of month", "bill day"],
  "credits used": ["credits used", "used credits", "used"],
  region: ["region"],
  status: ["status", "state", "key status"],
  revoked: marks("revoked", "deleted"),
  disabled: marks("disabled", "suspended", "blocked", "deactivated", "inactive").concat("expired", "is expired"),
  active: ["active", "is active", "enabled", "is enabled", "valid", "is valid"],
} as const;

export type Field = keyof typeof SPELLINGS;

const FIELDS = Object.keys(SPELLINGS) as Field[];
/** A file may have several of these columns, and any one of them can put a key out of use. */
export const STATE_FIELDS: Field[] = ["status", "revoked", "disabled", "active"];

/** Columns that cannot restrict a key. They include a second way to name its account, team or plan. */
const HARMLESS = new Set(
  [
    ...[...SPELLINGS.account, ...SPELLINGS.id, ...SPELLINGS.name, "team name", "plan name", "plan id"],
    ...["email", "email address", "customer email", "user email", "owner email", "contact", "phone", "owner"],
    ...["company", "company name", "customer name", "user name", "first name", "last name", "full name"],
    ...["note", "notes", "comment", "comments", "remark", "remarks", "description", "memo"],
    ...["created", "updated", "modified", "issued", "last used", "last seen"].flatMap((event) =>
      ["", "at", "on", "by", "date", "time"].map((suffix) => `${event} ${suffix}`),
    ),
  ].map(columnName),
);

export interface Column {
  index: number;
  /** What messages and `--ignore-column` call it. */
  label: string;
}

/** What becomes of each column of a key file. */
export interface KeyColumns {
  read: (Column & { field: Field })[];
  ignored: Column[];
  /** These could restrict a key, so they must be empty. */
  unknown: Column[];
}

/** `ignore` has the columns that the user has said may be passed over. */
export function keyColumns(table: Table, ignore: string[]): KeyColumns {
  const names = table.header.cells;
  const all = names.map((name, index) => ({ index, label: labelOf(name, index) }));
  const named = ignore.flatMap((given) => {
    const isGiven = (name: string): boolean => name === given || (columnName(name) || undefined) === columnName(given);
    const found = all.filter(({ index, label }) => isGiven(label) || isGiven(names[index] as string));
    if (found.length > 0) return found;
    throw new Error(`--ignore-column ${given}: the file's columns are ${all.map(({ label }) => label).join(", ")}`);
  });
  const ignoredNames = named.map(({ index }) => columnName(names[index] as string));
  const read = FIELDS.flatMap((field) => {
    const spellings = SPELLINGS[field].filter((spelling) => !ignoredNames.includes(columnName(spelling)));
    const choices = STATE_FIELDS.includes(field) ? spellings.map((spelling) => [spelling]) : [spellings];
    return choices.flatMap((each) => table.column(each) ?? []).map((index) => ({ ...(all[index] as Column), field }));
  });
  const others = all.filter(({ index }) => !read.some((column) => column.index === index));
  const ignored = others.filter((column) => named.includes(column) || HARMLESS.has(columnName(column.label)));
  return { read, ignored, unknown: others.filter((column) => !ignored.includes(column)) };
}

export const HEADER_SIGNS: HeaderSigns = {
  score(names) {
    const found = FIELDS.filter((field) => SPELLINGS[field].some((spelling) => names.includes(columnName(spelling))));
    return found.includes("account") && (found.includes("key") || found.includes("sha256")) ? found.length : 0;
  },
  required: [...SPELLINGS.key, ...SPELLINGS.sha256].map(columnName),
};

/** A name with a run of digits may be a key, from a row that has run into the header, so no message shows it. */
function labelOf(name: string, index: number): string {
  return name === "" || /(\d\D*){5}/.test(name) ? `column ${index + 1}` : name;
}

function marks(...words: string[]): string[] {
  return words.flatMap((word) => [word, `is ${word}`, `${word} at`, `${word} on`]);
}
