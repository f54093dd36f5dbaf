import * as v from "valibot";
import { isTimeZone } from "../core/limits/calendar.ts";
import { LIMIT_TYPES } from "../core/limits/kinds.ts";
import { MAX_AMOUNT, PERIODS } from "../core/limits/rule.ts";
import { parseRange } from "../identity/address.ts";
import { byType, either, outline, record, withEntries } from "./containers.ts";
import {
  byName,
  ceiling,
  duration,
  expecting,
  finite,
  list,
  matching,
  name,
  oneOf,
  size,
  TABLE,
  table,
  whole,
} from "./fields.ts";
import type { policySchema } from "./gateway-settings.ts";

/** The model APIs that a route's `usage` may name. Each is a dialect too. */
export const APIS = ["openai", "anthropic", "gemini", "ollama"] as const;
const DIALECTS = ["simple", "coded", "standard", ...APIS] as const;

/** What a call to a model may ask for only if the table prices it, or its route has it in `allow`. */
const EXTRAS = ["tiers", "tools", "long_cache", "stored"] as const;

export const REGIONS = [
  "wnam",
  "enam",
  "sam",
  "weur",
  "eeur",
  "apac",
  "apac-ne",
  "apac-se",
  "oc",
  "afr",
  "me",
] as const;

const flag = v.optional(v.boolean(expecting("true or false")));
export const text = matching(/\S/, "some text");
export const token = matching(/^[\w!#$%&'*+.^`|~-]+$/, "a header name");
const dialect = v.optional(oneOf(DIALECTS));
const onFailure = v.optional(oneOf(["deny", "allow"]));
const originTimeout = v.optional(duration("1ms", "1d"));
const STATUS = 'a status such as 404, or a class such as "4xx"';
const statuses = list(either([whole(100, 599), matching(/^[1-5]xx$/, STATUS)], expecting(STATUS)));

const WAS = "its former name, or a list of those";
/** What a limit or a plan was called before. A list has the oldest name first. */
const was = v.optional(either([name, list(name, 1)], expecting(WAS)));
const SCOPE = "a scope: up to 100 visible ASCII characters, with no spaces";
export const scopes = v.pipe(list(matching(/^[!-~]{1,100}$/, SCOPE)), v.maxLength(100, "has more than 100 scopes"));

const SOURCES = ["header", "query", "param", "json", "form", "body"] as const;
const POINTER = 'a JSON pointer such as "/usage/total_tokens"';
const pointer = matching(/^(\/([^~/]|~[01])*)*$/, POINTER);
const sources = {
  header: v.optional(token),
  query: v.optional(text),
  param: v.optional(text),
  json: v.optional(either([pointer, list(pointer, 1)], expecting(`${POINTER}, or a list of those`))),
  form: v.optional(text),
  body: v.optional(v.literal("bytes", expecting('"bytes"'))),
};
function oneSource<Given extends Partial<Record<(typeof SOURCES)[number], unknown>>>() {
  return v.rawCheck<Given>(({ dataset, addIssue }) => {
    if (!dataset.typed || SOURCES.filter((source) => dataset.value[source] !== undefined).length === 1) return;
    addIssue({ message: `needs exactly one of ${SOURCES.join(", ")}` });
    // Otherwise a union would report this form alone, however much closer the input came to another.
    Object.assign(dataset, { typed: false });
  });
}
const scalar = either([v.string(), finite, v.boolean()], expecting("text, a number, true or false"));
const value = v.pipe(table({ ...sources, default: v.optional(scalar) }), oneSource());
const by = v.optional(
  either([value, list(value, 1)], expecting('a value such as { json = "/to" }, or a list of those')),
);

const common = {
  was,
  always: flag,
  per: v.optional(oneOf(["account", "key", "ip", "team", "platform"])),
  unit: v.optional(name),
  on_failure: onFailure,
  shadow: flag,
  history: flag,
  message: v.optional(text),
};
const rate = {
  ...common,
  limit: ceiling,
  window: duration(),
  by,
  lease: flag,
  count_on: v.optional(v.pipe(statuses, v.minLength(1, "must not be empty"))),
  penalty: v.optional(
    table({ after: whole(1, 100_000), within: duration(), block: duration(), max_block: v.optional(duration()) }),
  ),
};
const TIME_ZONE = 'a time zone such as "Europe/Madrid"';
const periodic = {
  ...common,
  limit: ceiling,
  period: oneOf(PERIODS),
  time_zone: v.optional(v.pipe(v.string(expecting(TIME_ZONE)), v.check(isTimeZone, expecting(TIME_ZONE)))),
  alert_at: v.optional(v.pipe(list(whole(1, 1000)), v.maxLength(20, "has more than 20 percentages"))),
};

const TYPE = expecting(`one of ${LIMIT_TYPES.join(", ")}, fair-share`);
export const limitSchema = byType(
  [
    table({ type: v.literal("sliding-window"), ...rate, count_rejected: flag }),
    table({ type: v.literal("token-bucket"), ...rate, burst: v.optional(size()) }),
    table({ type: v.literal("quota"), ...periodic, by, lease: flag, overage: v.optional(ceiling) }),
    table({ type: v.literal("spend"), ...periodic }),
    table({ type: v.literal("balance"), ...common, alert_below: v.optional(whole(0)) }),
    table({ type: v.literal("concurrency"), ...common, by, limit: ceiling, ttl: v.optional(duration("1s", "1d")) }),
    table({ type: v.literal("pending"), ...common, limit: ceiling }),
    table({ type: v.literal("capacity"), ...common, limit: ceiling }),
    table({
      type: v.literal("fair-share"),
      was,
      always: flag,
      unit: common.unit,
      shadow: flag,
      message: common.message,
      limit: size(),
      window: duration(),
      slow: v.optional(duration()),
    }),
  ],
  TYPE,
);

const WEIGHT = expecting("a number from 0.001 to 1000000");
export const numbers = {
  limit: v.optional(ceiling),
  window: v.optional(duration()),
  burst: v.optional(size()),
  overage: v.optional(ceiling),
  weight: v.optional(v.pipe(v.number(WEIGHT), v.minValue(0.001, WEIGHT), v.maxValue(1e6, WEIGHT))),
};
export const numbersSchema = table(numbers);
/** A limit may be named `was` too, and then has a table. */
const formerNames = { was: v.optional(either([name, list(name, 1), numbersSchema], expecting(WAS))) };
const planSchema = withEntries(
  outline<v.ObjectWithRestSchema<typeof formerNames, typeof numbersSchema, undefined>>({
    type: "object_with_rest",
    entries: formerNames,
    rest: numbersSchema,
  }),
  numbersSchema,
  TABLE,
);

const term = v.pipe(
  table({
    ...sources,
    default: v.optional(whole(0)),
    times: v.optional(whole(-MAX_AMOUNT)),
    divide: v.optional(whole(1)),
  }),
  oneSource(),
);
const AMOUNT = 'a whole number, a value such as { json = "/n" }, or a list of those';
const amount = either([whole(0), term, list(either([whole(0), term], expecting(AMOUNT)), 1)], expecting(AMOUNT));
const price = either(
  [amount, table({ estimate: amount, actual: v.optional(amount) })],
  expecting(`${AMOUNT}, or { estimate, actual }`),
);
const releasePrice = either([amount, table({ actual: amount })], expecting(`${AMOUNT}, or { actual }`));

const condition = v.pipe(table({ ...sources, default: v.optional(scalar), in: list(scalar, 1) }), oneSource());
const when = v.optional(condition);

const optionalWhole = v.optional(whole(0));
/** Money for a million tokens, and for one `search`. */
const modelPrices = {
  input: optionalWhole,
  output: optionalWhole,
  cached_input: optionalWhole,
  cache_write: optionalWhole,
  cache_write_long: optionalWhole,
  audio_input: optionalWhole,
  audio_output: optionalWhole,
  search: optionalWhole,
};
export const modelSchema = table({
  ...modelPrices,
  input: whole(0),
  above: v.optional(table({ tokens: whole(0), ...modelPrices })),
  aliases: v.optional(list(text)),
  max_input: optionalWhole,
  max_output: optionalWhole,
});

export const routeSchema = table({
  paths: list(matching(/^[/*]/, 'a path such as "/v1/*"'), 1),
  methods: v.optional(list(matching(/^[A-Za-z-]+$/, 'a method such as "GET"'), 1)),
  limits: v.optional(list(name)),
  dialect,
  origin_timeout: originTimeout,
  public: flag,
  anonymous: flag,
  scopes: v.optional(scopes),
  when: v.optional(either([condition, list(condition, 1)], expecting("a test, or a list of tests"))),
  batch: flag,
  origin: v.optional(name),
  usage: v.optional(oneOf(APIS)),
  model: v.optional(text),
  edit_request: flag,
  allow: v.optional(list(oneOf(EXTRAS))),
  drain: v.optional(either([v.literal(0), duration("0s", "25s")], expecting('0, or a duration of up to "25s"'))),
  wait: v.optional(duration("1ms", "1m")),
  cost: v.optional(byName(price)),
  refund_on: v.optional(statuses),
  hold: v.optional(
    table({ kind: name, id: value, when, ttl: duration(), on_expiry: v.optional(oneOf(["charge", "refund"])) }),
  ),
  release: v.optional(table({ kind: name, id: value, when, cost: v.optional(byName(releasePrice)) })),
  respond: v.optional(oneOf(["credits", "models"])),
});

const RANGE = 'an address, or a range such as "198.51.100.0/24"';
const addressRange = v.pipe(
  v.string(expecting(RANGE)),
  v.check((text) => parseRange(text) !== undefined, expecting(RANGE)),
);

export const settings = {
  $schema: v.optional(v.string()),
  dialect,
  on_failure: onFailure,
  region: v.optional(oneOf(REGIONS)),
  limiter_timeout: v.optional(duration("1ms", "20s")),
  origin_timeout: originTimeout,
  max_body: v.optional(size("32MiB")),
  shadow: flag,
  history: flag,
  cors: v.optional(
    table({
      origins: list(
        matching(/^(\*|[a-z][a-z\d+.-]*:\/\/[^/\sA-Z*]+)$/, 'an origin such as "https://app.example.com", or "*"'),
        1,
      ),
    }),
  ),
  /** An app finds its own callers, so only the gateway reads this. */
  identity: v.optional(v.unknown()),
  currency: v.optional(
    table({ code: matching(/^[A-Z]{3}$/, 'three capital letters, such as "USD"'), decimals: whole(0, 12) }),
  ),
  trusted_proxies: v.optional(list(addressRange)),
  limits: v.optional(byName(limitSchema)),
  models: v.optional(record(v.string(), modelSchema, TABLE)),
  plans: v.optional(byName(planSchema)),
};

/** A policy for the middleware, which would limit nothing without routes. */
export const middlewarePolicySchema = table({ ...settings, routes: list(routeSchema, 1) });
/** A policy for `createLimiter`, whose calls name their limits. */
export const directPolicySchema = table({ ...settings, routes: v.optional(list(routeSchema)) });

export type Dialect = (typeof DIALECTS)[number];
export type ApiName = (typeof APIS)[number];
export type Extra = (typeof EXTRAS)[number];
export type Model = v.InferOutput<typeof modelSchema> & { name: string };
export type Condition = NonNullable<v.InferOutput<typeof when>>;
export type Statuses = v.InferOutput<typeof statuses>;
export type Value = v.InferOutput<typeof value>;
export type Term = v.InferOutput<typeof term>;
export type Amount = v.InferOutput<typeof amount>;
export type ShareSettings = Extract<v.InferOutput<typeof limitSchema>, { type: "fair-share" }>;
export type LimitSettings = Exclude<v.InferOutput<typeof limitSchema>, ShareSettings>;
export type NumberSettings = v.InferOutput<typeof numbersSchema>;
export type RouteSettings = v.InferOutput<typeof routeSchema>;
export type Settings = v.InferOutput<typeof middlewarePolicySchema>;

type Frozen<Data> = Data extends object ? { readonly [Key in keyof Data]: Frozen<Data[Key]> } : Data;

type Former = string | readonly string[];
type Plan<Name extends string> = string extends Name
  ? Readonly<Record<string, v.InferInput<typeof numbersSchema> | Former | undefined>>
  : { readonly [Key in Name]?: v.InferInput<typeof numbersSchema> } & ("was" extends Name
      ? unknown
      : { readonly was?: Former });

type PolicyWithoutRoutes<Name extends string> = Frozen<
  Omit<v.InferInput<typeof policySchema>, "limits" | "plans" | "routes">
> & {
  readonly limits?: { readonly [Key in Name]: Frozen<v.InferInput<typeof limitSchema>> };
  readonly plans?: Readonly<Record<string, Plan<NoInfer<Name>>>>;
};

type Routes<Name extends string> = readonly (Frozen<Omit<v.InferInput<typeof routeSchema>, "limits">> & {
  readonly limits?: readonly NoInfer<Name>[];
})[];

/** A policy as an object. Routes and plans may only name the limits that `limits` has. */
export type PolicyDocument<Name extends string = string> = PolicyWithoutRoutes<Name> & {
  readonly routes: Routes<Name>;
};

/** A policy for `createLimiter` and the admin operations, which need no routes. */
export type DirectPolicy<Name extends string = string> = PolicyWithoutRoutes<Name> & { readonly routes?: Routes<Name> };

/**
 * Types a policy that is written apart from its use, to be shared with `esclusa/admin`.
 *
 * @example
 * const policy = definePolicy({
 *   limits: { credits: { type: "quota", limit: 1000, period: "month" } },
 *   routes: [{ paths: ["/*"], limits: ["credits"] }],
 * });
 */
export function definePolicy<const Name extends string = never>(
  policy: DirectPolicy<Name> & { readonly routes?: undefined },
): DirectPolicy<Name>;
export function definePolicy<const Name extends string = never>(policy: PolicyDocument<Name>): PolicyDocument<Name>;
export function definePolicy(policy: DirectPolicy): DirectPolicy {
  return policy;
}
