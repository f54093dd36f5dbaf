import * as z from "zod/mini";
import { MAX_AMOUNT } from "../../core/limits/rule.ts";
import { MAX_KEY_LENGTH } from "../../identity/credential.ts";
import { ID_RULE, isId } from "../../identity/ids.ts";
import { ROLES } from "../../objects/directory/commands.ts";
import { byName, duration, expecting, list, matching, name, oneOf, table, whole } from "../../policy/fields.ts";
import { numbers, REGIONS, scopes } from "../../policy/schema.ts";

/** Gives a field the words that the OpenAPI document and a command's help show for it. */
const described = <Schema extends z.ZodMiniType>(schema: Schema, words: string): Schema =>
  schema.check(z.describe(words));

export const id = z.string(expecting(ID_RULE)).check(z.refine(isId, expecting(ID_RULE)));

const INSTANT = 'a time such as "2027-01-31T00:00:00Z", or milliseconds since 1970';
const instant = z.union(
  [
    z.pipe(z.iso.datetime({ offset: true, ...expecting(INSTANT) }), z.transform(Date.parse)),
    // A smaller number is a time in seconds, and would be read as one in 1970.
    z.int(expecting(INSTANT)).check(z.minimum(1e12, expecting(INSTANT)), z.maximum(1e14, expecting(INSTANT))),
  ],
  expecting(INSTANT),
);
const override = table({
  limit: z.nullish(numbers.limit),
  window: z.nullish(numbers.window),
  burst: z.nullish(numbers.burst),
  overage: z.nullish(numbers.overage),
  weight: z.nullish(numbers.weight),
  until: z.nullish(instant),
}).check(z.describe("a change sets the numbers that it names, and null removes one"));
export const overrides = z.optional(byName(z.nullable(override)));
// The messages of these two schemas never quote the input, which may be a live key.
const key = z
  .string("must be text")
  .check(
    z.regex(
      new RegExp(`^[!-~]{1,${MAX_KEY_LENGTH}}$`),
      `must be 1 to ${MAX_KEY_LENGTH} visible ASCII characters, with no spaces`,
    ),
  );
const sha256 = z
  .string("must be text")
  .check(z.regex(/^[\da-fA-F]{64}$/, "must be 64 hexadecimal digits"), z.toLowerCase());
const plan = z.optional(z.nullable(name));
const billingDay = z.optional(z.nullable(whole(1, 31)));
const used = byName(whole(0));
/** A whole number, which in a path or a query is text. */
const numeral = (least: number, most?: number) =>
  z.pipe(
    z.transform((given: number | string) => (given === "" ? given : Number(given))),
    whole(least, most),
  );
const keyTerms = {
  name: z.optional(z.nullable(id)),
  expires_at: z.optional(z.nullable(instant)),
  scopes: z.optional(z.nullable(scopes)),
};
export const PAGE_SIZE = 100;
export const MAX_PAGE_SIZE = 1000;
export const CURSOR_RULE = "the `next` of the page before";
const pageSize = (usual: number) => z._default(numeral(1, MAX_PAGE_SIZE), usual);
const paging = { after: z.optional(matching(/^.{1,600}$/s, CURSOR_RULE)), limit: pageSize(PAGE_SIZE) };

export const newKey = table({
  id: z.optional(id),
  key: z.optional(key),
  sha256: z.optional(sha256),
  ...keyTerms,
  team: z.optional(id),
  overrides,
  region: z.optional(oneOf(REGIONS)),
  account: z.optional(table({ plan, billing_day: billingDay, used: z.optional(used) })),
});
export const keyPatch = table({ ...keyTerms, team: z.optional(z.nullable(id)), overrides });
export const rotation = table({
  grace: described(
    z.prefault(duration("0s", "365d"), "1h"),
    "how long the old secret goes on working, from 0s to 365d",
  ),
});
export const accountPatch = table({
  plan,
  plan_until: z.optional(z.nullable(instant)),
  next_plan: plan,
  suspended: z.optional(z.boolean(expecting("true or false"))),
  billing_day: billingDay,
  overrides,
});
export const teamPatch = table({ overrides });
export const reset = table({
  limits: z.optional(z.union([list(name), used], expecting("a list of limit names, or their usage by name"))),
  key: z.optional(id),
});
const valuePart = z.union([z.string(), z.number(), z.boolean()], "must be text, a number, or a list of those");
export const valueQuery = table({
  limit: name,
  value: z.union([valuePart, z.array(valuePart)], "must be text, a number, or a list of those"),
  account: z.optional(id),
  key: z.optional(id),
  address: z.optional(id),
});
export const deposit = table({
  id: described(id, "such as an invoice's number; each id counts once"),
  amount: described(whole(-MAX_AMOUNT), "in the smallest unit; a negative one takes back"),
  limit: described(z.optional(name), "a balance, quota or spend limit (default: the only balance)"),
});
export const settlement = table({
  kind: z.optional(name),
  id: z.optional(id),
  request_id: z.optional(id),
  cost: used,
}).check(
  z.refine(
    (given) =>
      given.request_id === undefined
        ? given.kind !== undefined && given.id !== undefined
        : (given.kind ?? given.id) === undefined,
    "give either kind and id, or request_id",
  ),
);
export const page = table(paging);
const day = z.optional(z.iso.date(expecting('a day such as "2027-01-31"')));
export const usageQuery = table({
  from: day,
  to: day,
  by: z.optional(oneOf(["key", "route"])),
  ...paging,
  // Every day that is kept fits in one page.
  limit: pageSize(MAX_PAGE_SIZE),
});
export const eventQuery = table({
  account: described(z.optional(id), "only this account's events"),
  id: described(z.optional(id), "only this event"),
  ...paging,
});
export const trafficQuery = table({
  last: described(z.prefault(duration("10s", "1h"), "5m"), "how far back to look, from 10s to 1h"),
});
export const refusalQuery = table({ key: z.optional(id) });
export const auditQuery = table({ account: z.optional(id), ...paging });
export const newToken = table({
  name: described(id, "what the audit log calls the token's holder"),
  role: described(oneOf(ROLES), "what it may do"),
});
export const version = numeral(1);
const names = z.pipe(
  z.string(),
  z.transform((text: string) => text.split(",").flatMap((each) => each.trim() || [])),
);
export const dropQuery = table({ drop: z.optional(names) });
export const rollback = table({ version: whole(1), drop: z.optional(list(name)) });
export const accountSearch = table({
  ...paging,
  prefix: described(z.optional(z.string()), "only ids that start so"),
  sha256: described(z.optional(sha256), "only the account whose key has this hash"),
});
export const search = table({
  text: matching(/^.{1,1024}$/s, "1 to 1,024 characters of an id"),
  kind: z.optional(oneOf(["account", "team", "key"])),
  ...paging,
});

/** A page has one row of up to 2 MB, or a million characters, and JSON may write each in several bytes. */
export const MAX_PAGE_BYTES = 8 * 1024 * 1024;
export const MAX_CHECKED_OBJECTS = 20;
export const DIRECTORY = "directory";
const OBJECT = "directory, platform, team:ID or account:ID";
const isObject = (text: string): boolean =>
  text === DIRECTORY || text === "platform" || isId(/^(?:team|account):(.*)$/s.exec(text)?.[1]);
/** An object that a backup has, and where it is placed. */
const placed = {
  object: z.string(expecting(OBJECT)).check(z.refine(isObject, expecting(OBJECT))),
  region: z.optional(oneOf(REGIONS)),
};
function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
const json = z.string("must be text").check(z.refine(isJson, "must be JSON text"));
const flag = z.boolean(expecting("true or false"));
export const savedPageQuery = table({ ...placed, after: paging.after });
export const restore = table({
  stored_format: whole(1),
  started_at: instant,
  accounts: whole(0),
  policy: json,
  dry_run: z.optional(flag),
});
export const objectCheck = table({ objects: list(table(placed)).check(z.maxLength(MAX_CHECKED_OBJECTS)) });
export const loadedPage = table({
  ...placed,
  page: whole(0),
  last: flag,
  rows: list(z.tuple([matching(/^[a-z]/, "a row's key"), json], "must be a key and its JSON text")),
});
export const objectStep = table({ ...placed, after: paging.after });
export const opening = table({ ...objectStep.shape, created_at: z.optional(instant) });

export type Overrides = z.input<typeof overrides>;
export type NewKey = z.input<typeof newKey>;
export type KeyPatch = z.input<typeof keyPatch>;
export type AccountPatch = z.input<typeof accountPatch>;
export type TeamPatch = z.input<typeof teamPatch>;
export type Reset = z.input<typeof reset>;
export type ValueQuery = z.input<typeof valueQuery>;
export type Deposit = z.input<typeof deposit>;
export type Settlement = z.input<typeof settlement>;
export type PageQuery = z.input<typeof page>;
export type UsageQuery = z.input<typeof usageQuery>;
export type EventQuery = z.input<typeof eventQuery>;
export type TrafficQuery = z.input<typeof trafficQuery>;
export type RefusalQuery = z.input<typeof refusalQuery>;
export type Rotation = z.input<typeof rotation>;
export type AuditQuery = z.input<typeof auditQuery>;
export type NewToken = z.input<typeof newToken>;
export type DropQuery = z.input<typeof dropQuery>;
export type Rollback = z.input<typeof rollback>;
export type AccountSearch = z.input<typeof accountSearch>;
export type Search = z.input<typeof search>;
export type SavedPageQuery = z.input<typeof savedPageQuery>;
export type Restore = z.input<typeof restore>;
export type ObjectCheck = z.input<typeof objectCheck>;
export type LoadedPage = z.input<typeof loadedPage>;
export type ObjectStep = z.input<typeof objectStep>;
export type Opening = z.input<typeof opening>;
