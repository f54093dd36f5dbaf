import * as z from "zod/mini";
import { isTimeZone } from "../core/limits/calendar.ts";
import { LIMIT_TYPES } from "../core/limits/kinds.ts";
import { MAX_AMOUNT, PERIODS } from "../core/limits/rule.ts";
import { parseRange } from "../identity/address.ts";
import { byName, ceiling, duration, expecting, list, matching, name, oneOf, size, table, whole } from "./fields.ts";

/** The model APIs that a route's `usage` may name. Each is a dialect too. */
const APIS = ["openai", "anthropic", "gemini", "ollama"] as const;
const DIALECTS = ["simple", "coded", "standard", ...APIS] as const;

/** What a call to a model may ask for only if its route has it in `allow`. */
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

const flag = z.optional(z.boolean(expecting("true or false")));
const text = matching(/\S/, "some text");
const token = matching(/^[\w!#$%&'*+.^`|~-]+$/, "a header name");
const dialect = z.optional(oneOf(DIALECTS));
const onFailure = z.optional(oneOf(["deny", "allow"]));
const originTimeout = z.optional(duration("1ms", "1d"));
const STATUS = 'a status such as 404, or a class such as "4xx"';
const statuses = list(z.union([whole(100, 599), matching(/^[1-5]xx$/, STATUS)], expecting(STATUS)));

const WAS = "its former name, or a list of those";
/** What a limit or a plan was called before. A list has the oldest name first. */
const was = z.optional(z.union([name, list(name, 1)], expecting(WAS)));
const SCOPE = "a scope: up to 100 visible ASCII characters, with no spaces";
export const scopes = list(matching(/^[!-~]{1,100}$/, SCOPE)).check(z.maxLength(100, "has more than 100 scopes"));

const SOURCES = ["header", "query", "param", "json", "form", "body"] as const;
const POINTER = 'a JSON pointer such as "/usage/total_tokens"';
const pointer = matching(/^(\/([^~/]|~[01])*)*$/, POINTER);
const sources = {
  header: z.optional(token),
  query: z.optional(text),
  param: z.optional(text),
  json: z.optional(z.union([pointer, list(pointer, 1)], expecting(`${POINTER}, or a list of those`))),
  form: z.optional(text),
  body: z.optional(z.literal("bytes", expecting('"bytes"'))),
};
const oneSource = z.refine<Partial<Record<(typeof SOURCES)[number], unknown>>>(
  (value) => SOURCES.filter((source) => value[source] !== undefined).length === 1,
  // Otherwise a union would report this form alone, however much closer the input came to another.
  { error: `needs exactly one of ${SOURCES.join(", ")}`, abort: true },
);
const scalar = z.union([z.string(), z.number(), z.boolean()], expecting("text, a number, true or false"));
const value = table({ ...sources, default: z.optional(scalar) }).check(oneSource);
const by = z.optional(
  z.union([value, list(value, 1)], expecting('a value such as { json = "/to" }, or a list of those')),
);

const common = {
  was,
  always: flag,
  per: z.optional(oneOf(["account", "key", "ip", "team", "platform"])),
  unit: z.optional(name),
  on_failure: onFailure,
  shadow: flag,
  history: flag,
  message: z.optional(text),
};
const rate = {
  ...common,
  limit: ceiling,
  window: duration(),
  by,
  lease: flag,
  count_on: z.optional(statuses.check(z.minLength(1, "must not be empty"))),
  penalty: z.optional(
    table({ after: whole(1, 100_000), within: duration(), block: duration(), max_block: z.optional(duration()) }),
  ),
};
const TIME_ZONE = 'a time zone such as "Europe/Madrid"';
const periodic = {
  ...common,
  limit: ceiling,
  period: oneOf(PERIODS),
  time_zone: z.optional(z.string(expecting(TIME_ZONE)).check(z.refine(isTimeZone, expecting(TIME_ZONE)))),
  alert_at: z.optional(list(whole(1, 1000)).check(z.maxLength(20, "has more than 20 percentages"))),
};

export const limitSchema = z.discriminatedUnion(
  "type",
  [
    table({ type: z.literal("sliding-window"), ...rate, count_rejected: flag }),
    table({ type: z.literal("token-bucket"), ...rate, burst: z.optional(size()) }),
    table({ type: z.literal("quota"), ...periodic, by, lease: flag, overage: z.optional(ceiling) }),
    table({ type: z.literal("spend"), ...periodic }),
    table({ type: z.literal("balance"), ...common, alert_below: z.optional(whole(0)) }),
    table({ type: z.literal("concurrency"), ...common, by, limit: ceiling, ttl: z.optional(duration("1s", "1d")) }),
    table({ type: z.literal("pending"), ...common, limit: ceiling }),
    table({ type: z.literal("capacity"), ...common, limit: ceiling }),
    table({
      type: z.literal("fair-share"),
      was,
      always: flag,
      unit: common.unit,
      shadow: flag,
      message: common.message,
      limit: size(),
      window: duration(),
      slow: z.optional(duration()),
    }),
  ],
  {
    error: ({ input }) =>
      expecting(`one of ${LIMIT_TYPES.join(", ")}, fair-share`).error({ input: Object(input).type }),
  },
);

const WEIGHT = expecting("a number from 0.001 to 1000000");
export const numbers = {
  limit: z.optional(ceiling),
  window: z.optional(duration()),
  burst: z.optional(size()),
  overage: z.optional(ceiling),
  weight: z.optional(z.number(WEIGHT).check(z.minimum(0.001, WEIGHT), z.maximum(1e6, WEIGHT))),
};
export const numbersSchema = table(numbers);
/** A limit may be named `was` too, and then has a table. */
const planSchema = z.catchall(
  z.object(
    { was: z.optional(z.union([name, list(name, 1), numbersSchema], expecting(WAS))) },
    expecting("a table of keys and values"),
  ),
  numbersSchema,
);

const term = table({
  ...sources,
  default: z.optional(whole(0)),
  times: z.optional(whole(-MAX_AMOUNT)),
  divide: z.optional(whole(1)),
}).check(oneSource);
const AMOUNT = 'a whole number, a value such as { json = "/n" }, or a list of those';
const amount = z.union([whole(0), term, list(z.union([whole(0), term], expecting(AMOUNT)), 1)], expecting(AMOUNT));
const price = z.union(
  [amount, table({ estimate: amount, actual: z.optional(amount) })],
  expecting(`${AMOUNT}, or { estimate, actual }`),
);
const releasePrice = z.union([amount, table({ actual: amount })], expecting(`${AMOUNT}, or { actual }`));

const condition = table({ ...sources, default: z.optional(scalar), in: list(scalar, 1) }).check(oneSource);
const when = z.optional(condition);

/** Prices are money for a million tokens. */
export const modelSchema = table({
  input: whole(0),
  output: z.optional(whole(0)),
  cached_input: z.optional(whole(0)),
  cache_write: z.optional(whole(0)),
  max_output: z.optional(whole(0)),
}).check(
  z.refine(({ output, max_output }) => !output || Boolean(max_output), {
    path: ["max_output"],
    error: "is missing: give the most output tokens of one answer, which is reserved when a request names no limit",
  }),
);

export const routeSchema = table({
  paths: list(matching(/^[/*]/, 'a path such as "/v1/*"'), 1),
  methods: z.optional(list(matching(/^[A-Za-z-]+$/, 'a method such as "GET"'), 1)),
  limits: z.optional(list(name)),
  dialect,
  origin_timeout: originTimeout,
  public: flag,
  anonymous: flag,
  scopes: z.optional(scopes),
  when: z.optional(z.union([condition, list(condition, 1)], expecting("a test, or a list of tests"))),
  batch: flag,
  origin: z.optional(name),
  usage: z.optional(oneOf(APIS)),
  model: z.optional(text),
  allow: z.optional(list(oneOf(EXTRAS))),
  drain: z.optional(z.union([z.literal(0), duration("0s", "25s")], expecting('0, or a duration of up to "25s"'))),
  wait: z.optional(duration("1ms", "1m")),
  cost: z.optional(byName(price)),
  refund_on: z.optional(statuses),
  hold: z.optional(
    table({ kind: name, id: value, when, ttl: duration(), on_expiry: z.optional(oneOf(["charge", "refund"])) }),
  ),
  release: z.optional(table({ kind: name, id: value, when, cost: z.optional(byName(releasePrice)) })),
  respond: z.optional(oneOf(["credits"])),
});

const RANGE = 'an address, or a range such as "198.51.100.0/24"';
const addressRange = z
  .string(expecting(RANGE))
  .check(z.refine((text) => parseRange(text) !== undefined, expecting(RANGE)));

const JWKS_URL = "an https URL, or an http one on loopback";
const isKeySetUrl = (given: string): boolean => {
  const { protocol, hostname = "", username, password } = URL.parse(given) ?? {};
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname);
  return (protocol === "https:" || (protocol === "http:" && isLoopback)) && !username && !password;
};
const CLAIM = 'a pointer into the claims, such as "/org_id"';
const claim = z.optional(matching(/^(\/([^~/]|~[01])*)+$/, CLAIM));
const jwt = table({
  issuer: text,
  audience: text,
  audience_claim: z.optional(matching(/^[^/\s]\S*$/, 'the name of a claim, such as "client_id"')),
  jwks_url: z.string(expecting(JWKS_URL)).check(z.refine(isKeySetUrl, expecting(JWKS_URL))),
  account: claim,
  plan: claim,
  team: claim,
  scopes: claim,
});

const settings = {
  $schema: z.optional(z.string()),
  dialect,
  on_failure: onFailure,
  region: z.optional(oneOf(REGIONS)),
  limiter_timeout: z.optional(duration("1ms", "20s")),
  origin_timeout: originTimeout,
  max_body: z.optional(size("32MiB")),
  shadow: flag,
  history: flag,
  cors: z.optional(
    table({
      origins: list(
        matching(/^(\*|[a-z][a-z\d+.-]*:\/\/[^/\sA-Z*]+)$/, 'an origin such as "https://app.example.com", or "*"'),
        1,
      ),
    }),
  ),
  identity: z.optional(table({ headers: z.optional(list(token)), query: z.optional(text), jwt: z.optional(jwt) })),
  currency: z.optional(
    table({ code: matching(/^[A-Z]{3}$/, 'three capital letters, such as "USD"'), decimals: whole(0, 12) }),
  ),
  trusted_proxies: z.optional(list(addressRange)),
  limits: z.optional(byName(limitSchema)),
  models: z.optional(z.record(z.string(), modelSchema, expecting("a table of keys and values"))),
  plans: z.optional(byName(planSchema)),
};

/** A policy for the gateway or the middleware, which would limit nothing without routes. */
export const policySchema = table({ ...settings, routes: list(routeSchema, 1) });
/** A policy for `createLimiter`, whose calls name their limits. */
export const directPolicySchema = table({ ...settings, routes: z.optional(list(routeSchema)) });

export type Dialect = (typeof DIALECTS)[number];
export type ApiName = (typeof APIS)[number];
export type Extra = (typeof EXTRAS)[number];
export type Model = z.output<typeof modelSchema>;
export type Condition = NonNullable<z.output<typeof when>>;
export type Statuses = z.output<typeof statuses>;
export type Value = z.output<typeof value>;
export type Term = z.output<typeof term>;
export type Amount = z.output<typeof amount>;
export type ShareSettings = Extract<z.output<typeof limitSchema>, { type: "fair-share" }>;
export type LimitSettings = Exclude<z.output<typeof limitSchema>, ShareSettings>;
export type NumberSettings = z.output<typeof numbersSchema>;
export type RouteSettings = z.output<typeof routeSchema>;
export type Settings = z.output<typeof policySchema>;

type Frozen<Data> = Data extends object ? { readonly [Key in keyof Data]: Frozen<Data[Key]> } : Data;

type Former = string | readonly string[];
type Plan<Name extends string> = string extends Name
  ? Readonly<Record<string, z.input<typeof numbersSchema> | Former | undefined>>
  : { readonly [Key in Name]?: z.input<typeof numbersSchema> } & ("was" extends Name
      ? unknown
      : { readonly was?: Former });

type PolicyWithoutRoutes<Name extends string> = Frozen<
  Omit<z.input<typeof policySchema>, "limits" | "plans" | "routes">
> & {
  readonly limits?: { readonly [Key in Name]: Frozen<z.input<typeof limitSchema>> };
  readonly plans?: Readonly<Record<string, Plan<NoInfer<Name>>>>;
};

type Routes<Name extends string> = readonly (Frozen<Omit<z.input<typeof routeSchema>, "limits">> & {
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
