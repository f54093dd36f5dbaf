import * as v from "valibot";
import { MAX_AMOUNT } from "../../core/limits/rule.ts";
import { MAX_KEY_LENGTH } from "../../identity/credential.ts";
import { ID_RULE, isId } from "../../identity/ids.ts";
import { ROLES } from "../../objects/directory/commands.ts";
import { either, guarded } from "../../policy/containers.ts";
import {
  byName,
  duration,
  expecting,
  finite,
  integer,
  list,
  matching,
  name,
  oneOf,
  table,
  whole,
} from "../../policy/fields.ts";
import { numbers, REGIONS, scopes } from "../../policy/schema.ts";
import { isoDay, NO_END, PERIOD_END, zonedTime } from "./times.ts";

/** Gives a field the words that the OpenAPI document and a command's help show for it. */
export const described = <Schema extends v.GenericSchema>(schema: Schema, words: string) =>
  v.pipe(schema, v.description(words));

export const id = v.pipe(
  v.string(expecting(ID_RULE)),
  v.check((text: string) => isId(text), expecting(ID_RULE)),
);

const INSTANT = 'a time such as "2027-01-31T00:00:00Z", or milliseconds since 1970';
const instantForms = (expected: string) =>
  [
    v.pipe(zonedTime(expecting(expected)), v.transform(Date.parse)),
    // A smaller number is a time in seconds, and would be read as one in 1970.
    v.pipe(integer(expecting(expected)), v.minValue(1e12, expecting(expected)), v.maxValue(1e14, expecting(expected))),
  ] as const;
const instant = either([...instantForms(INSTANT)], expecting(INSTANT));
const GRANT_END = `"${NO_END}", "${PERIOD_END}", ${INSTANT}`;
const grantEnd = either(
  [v.picklist([NO_END, PERIOD_END], expecting(GRANT_END)), ...instantForms(GRANT_END)],
  expecting(GRANT_END),
);
const override = v.pipe(
  table({
    limit: v.nullish(numbers.limit),
    window: v.nullish(numbers.window),
    burst: v.nullish(numbers.burst),
    overage: v.nullish(numbers.overage),
    weight: v.nullish(numbers.weight),
    until: v.nullish(instant),
  }),
  v.description(
    "a change sets the numbers that it names, and null removes one. With `until`, it changes the timed override; " +
      "`until` alone moves its end, or with null ends it. Null in place of this object removes both overrides",
  ),
);
export const overrides = v.optional(byName(v.nullable(override)));
// The messages of these two schemas never quote the input, which may be a live key.
const key = v.pipe(
  v.string("must be text"),
  v.regex(
    new RegExp(`^[!-~]{1,${MAX_KEY_LENGTH}}$`),
    `must be 1 to ${MAX_KEY_LENGTH} visible ASCII characters, with no spaces`,
  ),
);
const sha256 = v.pipe(
  v.string("must be text"),
  v.regex(/^[\da-fA-F]{64}$/, "must be 64 hexadecimal digits"),
  v.toLowerCase(),
);
const plan = v.optional(v.nullable(name));
const billingDay = v.optional(v.nullable(whole(1, 31)));
const used = byName(whole(0));
/** A whole number, which in a path or a query is text. */
const numeral = (least: number, most = MAX_AMOUNT) =>
  v.pipe(
    v.custom<number | string>(() => true),
    v.metadata({ type: "integer", minimum: least, maximum: most }),
    v.transform((given) => (given === "" ? given : Number(given))),
    whole(least, most),
  );
const keyTerms = {
  name: v.optional(v.nullable(id)),
  expires_at: v.optional(v.nullable(instant)),
  scopes: v.optional(v.nullable(scopes)),
};
export const PAGE_SIZE = 100;
export const MAX_PAGE_SIZE = 1000;
export const CURSOR_RULE = "the `next` of the page before";
const pageSize = (usual: number) => v.optional(numeral(1, MAX_PAGE_SIZE), usual);
const paging = { after: v.optional(matching(/^[\s\S]{1,600}$/, CURSOR_RULE)), limit: pageSize(PAGE_SIZE) };

export const newKey = table({
  id: described(v.optional(id), "what stands for the key in logs and at the origin; it cannot begin with jwt:"),
  key: described(
    v.optional(key),
    "a key to import, or give its sha256. A repeat changes nothing, and another account's key is 409",
  ),
  sha256: v.optional(sha256),
  ...keyTerms,
  team: v.optional(id),
  overrides,
  region: described(
    v.optional(oneOf(REGIONS)),
    "where a new account is placed (default: the policy's, or else near this call)",
  ),
  account: described(
    v.optional(table({ plan, billing_day: billingDay, used: v.optional(used) })),
    "settings that apply only with the account's first key",
  ),
});
export const keyPatch = table({ ...keyTerms, team: v.optional(v.nullable(id)), overrides });
export const rotation = table({
  grace: described(
    v.optional(duration("0s", "365d"), "1h"),
    "how long the old secret goes on working, from 0s to 365d",
  ),
});
export const accountPatch = table({
  plan,
  plan_until: described(
    v.optional(v.nullable(instant)),
    "when `plan`, or else the present plan, ends; null ends a timed plan now. Another timed plan that would end sooner is 409 without next_plan",
  ),
  next_plan: described(plan, "the plan from plan_until on (default: the standing plan)"),
  suspended: v.optional(v.boolean(expecting("true or false"))),
  billing_day: billingDay,
  overrides,
  close_period: described(
    v.optional(v.boolean(expecting("true or false"))),
    "end the periods under the old settings, and start new ones now",
  ),
});
export const teamPatch = table({ overrides });
export const reset = table({
  limits: described(
    v.optional(either([list(name), used], expecting("a list of limit names, or their usage by name"))),
    "names to set to 0, or usage by name (default: every rate limit, quota and spend limit). Holds and the history stay",
  ),
  key: described(v.optional(id), "reset this key's limits, and not the account's"),
});
const valuePart = either([v.string(), finite, v.boolean()], "must be text, a number, or a list of those");
export const valueQuery = table({
  limit: name,
  value: either([valuePart, v.array(valuePart)], "must be text, a number, or a list of those"),
  account: v.optional(id),
  key: v.optional(id),
  address: v.optional(id),
});
export const deposit = table({
  id: described(id, "such as an invoice's number; each id counts once"),
  amount: described(
    v.optional(whole(-MAX_AMOUNT)),
    "in the smallest unit; a negative one takes back. It is needed unless `reverses` is given",
  ),
  limit: described(v.optional(name), "a balance, quota or spend limit (default: the only balance)"),
  expires_at: described(v.optional(grantEnd), "when a grant to a quota or spend limit ends (default: with the period)"),
  reverses: described(v.optional(id), "in place of an amount: the id of a grant, whose rest is taken back"),
});
export const settlement = v.pipe(
  table({
    kind: v.optional(name),
    id: v.optional(id),
    request_id: v.optional(id),
    cost: used,
  }),
  v.check(
    (given) =>
      given.request_id === undefined
        ? given.kind !== undefined && given.id !== undefined
        : (given.kind ?? given.id) === undefined,
    "give either kind and id, or request_id",
  ),
);
export const page = table(paging);
const day = v.optional(isoDay(expecting('a day such as "2027-01-31"')));
export const usageQuery = table({
  from: day,
  to: day,
  by: v.optional(oneOf(["key", "route"])),
  ...paging,
  // Every day that is kept fits in one page.
  limit: pageSize(MAX_PAGE_SIZE),
});
export const eventQuery = table({
  account: described(v.optional(id), "only this account's events"),
  id: described(v.optional(id), "only this event"),
  ...paging,
});
export const trafficQuery = table({
  last: described(v.optional(duration("10s", "1h"), "5m"), "how far back to look, from 10s to 1h"),
});
export const refusalQuery = table({ key: v.optional(id) });
export const auditQuery = table({ account: v.optional(id), ...paging });
export const newToken = table({
  name: described(id, "what the audit log calls the token's holder"),
  role: described(oneOf(ROLES), "what it may do"),
});
export const version = numeral(1);
const names = v.pipe(
  v.string(),
  v.transform((text: string) => text.split(",").flatMap((each) => each.trim() || [])),
);
export const dropQuery = table({ drop: v.optional(names) });
export const rollback = table({ version: whole(1), drop: v.optional(list(name)) });
export const accountSearch = table({
  ...paging,
  prefix: described(v.optional(v.string()), "only ids that start so"),
  sha256: described(v.optional(sha256), "only the account whose key has this hash"),
});
export const search = table({
  text: matching(/^[\s\S]{1,1024}$/, "1 to 1,024 characters of an id"),
  kind: v.optional(oneOf(["account", "team", "key"])),
  ...paging,
});

/** A page has one row of up to 2 MB, or a million characters, and JSON may write each in several bytes. */
export const MAX_PAGE_BYTES = 8 * 1024 * 1024;
export const MAX_CHECKED_OBJECTS = 20;
export const DIRECTORY = "directory";
const OBJECT = "directory, platform, team:ID or account:ID";
const isObjectName = (text: string): boolean =>
  text === DIRECTORY || text === "platform" || isId(/^(?:team|account):(.*)$/s.exec(text)?.[1]);
/** An object that a backup has, and where it is placed. */
const placed = {
  object: v.pipe(v.string(expecting(OBJECT)), v.check(isObjectName, expecting(OBJECT))),
  region: v.optional(oneOf(REGIONS)),
};
function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}
const json = v.pipe(v.string("must be text"), v.check(isJson, "must be JSON text"));
const flag = v.boolean(expecting("true or false"));
export const savedPageQuery = table({ ...placed, after: paging.after });
export const restore = table({
  stored_format: whole(1),
  started_at: instant,
  accounts: whole(0),
  policy: json,
  dry_run: v.optional(flag),
});
export const objectCheck = table({ objects: v.pipe(list(table(placed)), v.maxLength(MAX_CHECKED_OBJECTS)) });
const isPair = (given: unknown): boolean => Array.isArray(given) && given.length === 2;
const row = guarded(
  v.strictTuple([matching(/^[a-z]/, "a row's key"), json]),
  isPair,
  "must be a key and its JSON text",
);
export const loadedPage = table({
  ...placed,
  page: whole(0),
  last: flag,
  rows: list(row),
});
export const objectStep = table({ ...placed, after: paging.after });
export const opening = table({ ...objectStep.entries, created_at: v.optional(instant) });

export type Overrides = v.InferInput<typeof overrides>;
export type NewKey = v.InferInput<typeof newKey>;
export type KeyPatch = v.InferInput<typeof keyPatch>;
export type AccountPatch = v.InferInput<typeof accountPatch>;
export type TeamPatch = v.InferInput<typeof teamPatch>;
export type Reset = v.InferInput<typeof reset>;
export type ValueQuery = v.InferInput<typeof valueQuery>;
export type Deposit = v.InferInput<typeof deposit>;
export type Settlement = v.InferInput<typeof settlement>;
export type PageQuery = v.InferInput<typeof page>;
export type UsageQuery = v.InferInput<typeof usageQuery>;
export type EventQuery = v.InferInput<typeof eventQuery>;
export type TrafficQuery = v.InferInput<typeof trafficQuery>;
export type RefusalQuery = v.InferInput<typeof refusalQuery>;
export type Rotation = v.InferInput<typeof rotation>;
export type AuditQuery = v.InferInput<typeof auditQuery>;
export type NewToken = v.InferInput<typeof newToken>;
export type DropQuery = v.InferInput<typeof dropQuery>;
export type Rollback = v.InferInput<typeof rollback>;
export type AccountSearch = v.InferInput<typeof accountSearch>;
export type Search = v.InferInput<typeof search>;
export type SavedPageQuery = v.InferInput<typeof savedPageQuery>;
export type Restore = v.InferInput<typeof restore>;
export type ObjectCheck = v.InferInput<typeof objectCheck>;
export type LoadedPage = v.InferInput<typeof loadedPage>;
export type ObjectStep = v.InferInput<typeof objectStep>;
export type Opening = v.InferInput<typeof opening>;
