import { HOUR_MS } from "../core/limits/calendar.ts";
import { canChange, costsMoney, type Definition, type Numbers, withText } from "../core/limits/definition.ts";
import { KINDS } from "../core/limits/kinds.ts";
import { MAX_AMOUNT } from "../core/limits/rule.ts";
import { type AddressRange, parseRange } from "../identity/address.ts";
import type { Pattern } from "./pattern.ts";
import {
  actualTerms,
  holdValues,
  isCostByDefault,
  type Limit,
  type Policy,
  type Price,
  type Route,
  type Share,
  type Sum,
  USAGE_UNITS,
} from "./policy.ts";
import type { Amount, LimitSettings, NumberSettings, RouteSettings, Settings, ShareSettings } from "./schema.ts";

const SLOT_TTL_MS = 60_000;
/** The runtime allows 30 s once a client has left, and the last update needs some of it. */
const DRAIN_MS = 20_000;
const MAX_BLOCK_MS = HOUR_MS;

type TopLevel = Omit<Settings, "limits" | "models" | "plans" | "routes">;

/** A policy with its top-level defaults, and no limits or routes yet. */
export function buildPolicy(settings: TopLevel, document: unknown, version: number): Policy {
  return {
    version,
    document,
    dialect: settings.dialect ?? "standard",
    region: settings.region,
    limiterTimeoutMs: settings.limiter_timeout ?? 2000,
    originTimeoutMs: settings.origin_timeout ?? 300_000,
    maxBody: settings.max_body ?? 8 * 2 ** 20,
    shadow: settings.shadow ?? false,
    currency: settings.currency,
    corsOrigins: settings.cors?.origins,
    identity: { headers: [] },
    trustedProxies: settings.trusted_proxies?.map((text) => parseRange(text) as AddressRange) ?? [],
    limits: new Map(),
    shares: new Map(),
    models: new Map(),
    plans: new Map(),
    routes: [],
  };
}

export function buildLimit(name: string, settings: LimitSettings, top: TopLevel): Limit {
  const { type } = settings;
  const kind = KINDS[type];
  const definition: Definition = {
    name,
    type,
    per: settings.per ?? kind.per[0],
    unit: settings.unit ?? kind.unit,
    limit: "limit" in settings ? settings.limit : 0,
    shadow: settings.shadow || undefined,
  };
  if ("window" in settings) {
    // A block that was earned in shadow would fall on the caller the moment that the limit is enforced.
    const penalty = settings.shadow || top.shadow ? undefined : settings.penalty;
    definition.windowMs = settings.window;
    definition.countOn = settings.count_on;
    definition.penalty = penalty && {
      after: penalty.after,
      withinMs: penalty.within,
      blockMs: penalty.block,
      maxBlockMs: penalty.max_block ?? Math.max(penalty.block, MAX_BLOCK_MS),
    };
  }
  if (top.shadow) definition.inShadowPolicy = true;
  if ("lease" in settings && settings.lease) definition.lease = true;
  if ("burst" in settings) definition.burst = settings.burst;
  if ("overage" in settings) definition.overage = settings.overage;
  if ("alert_at" in settings && settings.alert_at?.length)
    definition.alertAt = [...new Set(settings.alert_at)].sort((a, b) => a - b);
  if ("alert_below" in settings) definition.alertBelow = settings.alert_below;
  if ("count_rejected" in settings) definition.countRejected = settings.count_rejected;
  if ("period" in settings) Object.assign(definition, { period: settings.period, timeZone: settings.time_zone });
  if (kind.slot) definition.ttlMs = ("ttl" in settings ? settings.ttl : undefined) ?? SLOT_TTL_MS;
  if (settings.history ?? top.history) definition.keepsHistory = true;
  const by = "by" in settings && settings.by ? [settings.by].flat() : undefined;
  if (by) definition.by = JSON.stringify(by);
  return { definition, by, onFailure: settings.on_failure ?? top.on_failure ?? "deny", message: settings.message };
}

export function buildShare(
  name: string,
  { was: _, always: __, window, slow, unit = "requests", ...rest }: ShareSettings,
): Share {
  return { ...rest, name, unit, windowMs: window, slowMs: slow };
}

export function buildNumbers({ limit, window, burst, overage, weight }: NumberSettings): Numbers {
  return { limit, windowMs: window, burst, overage, weight };
}

function buildPrices(cost: Record<string, Amount | { estimate?: Amount; actual?: Amount }> = {}): Price[] {
  const sum = (amount: Amount | undefined): Sum | undefined => (amount === undefined ? undefined : [amount].flat());
  return Object.entries(cost).map(([unit, price]) =>
    typeof price === "object" && ("estimate" in price || "actual" in price)
      ? { unit, estimate: sum(price.estimate), actual: sum(price.actual) }
      : { unit, estimate: sum(price as Amount) },
  );
}

export function buildRoute(
  index: number,
  settings: RouteSettings,
  patterns: Pattern[],
  limits: Limit[],
  policy: Policy,
  top: TopLevel,
): Route {
  const definitions = limits.map(({ definition }) => definition);
  const shares = settings.limits?.flatMap((name) => policy.shares.get(name) ?? []) ?? [];
  const units = [...definitions, ...shares].map(({ unit }) => unit);
  const defaults = units.filter(isCostByDefault).map((unit) => [unit, 1]);
  const prices = buildPrices({ ...Object.fromEntries(defaults), ...settings.cost });
  const usageUnits = USAGE_UNITS.filter((unit) => settings.usage && !settings.release && units.includes(unit));
  const fixed = [
    ...prices.map(
      ({ unit, estimate = [] }) =>
        [unit, estimate.reduce<number>((a, b) => a + (typeof b === "number" ? b : Infinity), 0)] as const,
    ),
    ...usageUnits.map((unit) => [unit, Infinity] as const),
  ];
  const methods = settings.methods?.map((method) => method.toUpperCase());
  const moneyUnits = [...new Set(definitions.filter(costsMoney).map(({ unit }) => unit))];
  const enforced = limits.filter(({ definition }) => !definition.shadow);
  const label = `${methods?.join(",") ?? "*"} ${settings.paths.join(" ")}`;
  const { hold, usage, model } = settings;
  const scopes = settings.scopes?.length ? settings.scopes : undefined;
  const release = settings.release && { ...settings.release, prices: buildPrices(settings.release.cost) };
  // Reading on would not tell how many bytes a client that has left was sent, so only JSON is worth it.
  const readsJson = [...actualTerms(prices), ...holdValues({ hold, release })].some(({ json }) => json !== undefined);
  const failsOpen =
    moneyUnits.length === 0 &&
    !settings.respond &&
    (enforced.length > 0 ? enforced.every(({ onFailure }) => onFailure === "allow") : top.on_failure === "allow");
  const byAddress = definitions.filter(({ per }) => per === "ip");
  const byValue = definitions.filter(({ per, by }) => per === "platform" && by);
  const main = definitions.filter((each) => each.per !== "ip" && !byValue.includes(each));
  const countsByValue = definitions.some(({ by }) => by);
  const scope = { version: policy.version, route: label, region: policy.region };
  const costIsKnown = !hold && !release && !usage && !settings.respond && prices.every(({ actual }) => !actual);
  const fixedCost = !usage && fixed.every(([, amount]) => amount <= MAX_AMOUNT) ? Object.fromEntries(fixed) : undefined;
  const addressCosts = byAddress.map(({ unit }) => fixed.find(([priced]) => priced === unit)?.[1] ?? 0);
  return {
    index,
    label,
    patterns,
    methods: methods?.includes("GET") ? [...methods, "HEAD"] : methods,
    dialect: settings.dialect ?? usage ?? policy.dialect,
    originTimeoutMs: settings.origin_timeout ?? policy.originTimeoutMs,
    public: settings.public ?? settings.anonymous ?? false,
    anonymous: settings.anonymous ?? false,
    scopes,
    when: settings.when && [settings.when].flat(),
    batch: settings.batch ?? false,
    origin: settings.origin,
    usage: usage && { api: usage, model, units: usageUnits, edits: settings.edit_request },
    allow: settings.allow ?? [],
    drainMs: settings.drain ?? DRAIN_MS,
    readsOn: usage !== undefined || readsJson,
    limits,
    shares,
    addressLimits: withText({ version: policy.version, route: label, definitions: byAddress }),
    mainLimits: withText({ ...scope, scopes, definitions: main }),
    valueLimits: byValue.map((each) => withText({ ...scope, definitions: [{ ...each, by: undefined }] })),
    countsByValue,
    waitMs: settings.wait,
    prices,
    fixedCost,
    leastCost: Object.fromEntries(fixed.map(([unit, amount]) => [unit, amount <= MAX_AMOUNT ? amount : 1])),
    addressTerms:
      addressCosts.every((amount) => amount <= MAX_AMOUNT) && !byAddress.some(({ by }) => by)
        ? JSON.stringify([byAddress.map(({ name }) => name), addressCosts, failsOpen])
        : undefined,
    moneyUnits,
    costIsKnown,
    followed: Boolean(hold ?? release ?? usage ?? settings.respond) || definitions.some(canChange),
    outlastsClient:
      !costIsKnown ||
      !fixedCost ||
      countsByValue ||
      settings.wait !== undefined ||
      Boolean(settings.when ?? settings.batch) ||
      definitions.some(({ countOn, ttlMs }) => countOn ?? ttlMs),
    leased:
      costIsKnown &&
      !countsByValue &&
      !policy.shadow &&
      main.length > 0 &&
      main.every(({ lease, shadow }) => lease && !shadow),
    failsOpen,
    refundOn: settings.refund_on ?? [307, 308, "4xx", "5xx"],
    hold: hold && {
      kind: hold.kind,
      id: hold.id,
      when: hold.when,
      ttlMs: hold.ttl,
      onExpiry: hold.on_expiry ?? "charge",
    },
    release: release && { kind: release.kind, id: release.id, when: release.when, prices: release.prices },
    respond: settings.respond,
  };
}
