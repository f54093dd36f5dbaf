import type { Cost } from "../../core/limits/definition.ts";
import type { HoldName } from "../../core/protocol/commands.ts";
import { isId } from "../../identity/ids.ts";
import { hashOfValues } from "../../identity/value.ts";
import type { Candidate } from "../../policy/match.ts";
import { type Price, type Route, termsOf } from "../../policy/policy.ts";
import type { ApiName, Condition, Model, Value } from "../../policy/schema.ts";
import type { ModelApi, ModelWork } from "../models/model-api.ts";
import { priceBatch } from "./batch.ts";
import type { BodyNeeds, JsonDocument, RequestBody } from "./request-body.ts";
import { expectsArray } from "./response-body.ts";
import { describe, holds, pointersOf, read, readsBody, type Source, total, Unreadable } from "./values.ts";

/** What a request asks for. */
export interface PricedRequest {
  route: Route;
  cost: Cost;
  /** For a batch: what each limit takes of `cost`. */
  amounts?: Record<string, number>;
  /** By each limit that has `by`, the hash of its values. */
  values?: Record<string, string>;
  /** The hold that it closes, and that hold's cost as far as the request gives it. */
  release?: { target: HoldName; cost: Cost };
  call?: ModelWork;
}

/** What pricing needs besides the request. */
export interface Pricing {
  /** Called at most once. */
  readBody(needs: BodyNeeds): Promise<RequestBody | undefined>;
  apis: Partial<Record<ApiName, ModelApi>>;
  models: Map<string, Model>;
}

/** The priced request, if the route's price needs no value from the request. */
export function fixedPrice({ route }: Candidate): PricedRequest | undefined {
  const isFixed = route.fixedCost && !route.when && !route.release && !route.batch && !route.countsByValue;
  return isFixed ? { route, cost: route.fixedCost as Cost } : undefined;
}

/** The values that pricing a request for this route reads, once its `when` has held. */
function pricedValues({ prices, release, usage, limits }: Route): Value[] {
  const estimates = [...prices, ...(release?.prices ?? [])].map(({ estimate }) => estimate);
  const counted = limits.flatMap(({ by = [] }) => by);
  return [...termsOf(estimates), ...counted, ...(release ? [release.id] : []), ...(usage ? [WHOLE_JSON] : [])];
}

const WHOLE_JSON: Value = { json: "" };

/** Every value that `priceRequest` may read. */
export function requestValues(candidates: Candidate[]): Value[] {
  return candidates.flatMap(({ route }) => [
    ...(route.when ?? []),
    ...(route.batch ? [WHOLE_JSON] : []),
    ...pricedValues(route),
  ]);
}

/** Picks the route and prices the request. Throws `Unreadable`. */
export async function priceRequest(
  request: Request,
  candidates: Candidate[],
  pricing: Pricing,
): Promise<PricedRequest> {
  const batch = candidates.some(({ route }) => route.batch);
  const apis = candidates.flatMap(({ route }) => (route.usage && pricing.apis[route.usage.api]) ?? []);
  const inspection = apis[0]?.inspect(apis);
  let body: RequestBody | undefined;
  const prepare = async (values: Value[]): Promise<void> => {
    // HTTP enforces a declared `Content-Length`, so the body need not be read only to learn its size.
    const hasLength = request.headers.has("content-length");
    if (body || !values.some((value) => readsBody(value) && !(value.body && hasLength))) return;
    const all = requestValues(candidates);
    const pointers = [...new Set(pointersOf(all).concat(inspection?.needs.pointers ?? []))];
    const form = all.some((value) => value.form !== undefined);
    body = await pricing.readBody({ ...inspection?.needs, pointers, batch, form });
  };
  /** The first test that fails. The body is not read for those after it. */
  const missed = async (tests: Condition[], source: Source, element?: JsonDocument): Promise<Value | undefined> => {
    for (const test of tests) {
      await prepare([test]);
      if (!element && body?.scanner.isArray && pointersOf([test]).some((pointer) => !expectsArray(pointer)))
        throw new Unreadable("The body is an array, and this path takes one call at a time");
      if (!holds(test, source)) return test;
    }
    return undefined;
  };
  const price = async (element?: JsonDocument): Promise<PricedRequest> => {
    let firstMiss: Value | undefined;
    for (const { route, params } of candidates) {
      const { when, release, usage } = route;
      const source: Source = (value) => valueIn(value, { request, params, body, document: element ?? body });
      const miss = when && (await missed(when, source, element));
      firstMiss ??= miss;
      if (miss) continue;
      await prepare(pricedValues(route));
      const priced: PricedRequest = { route, cost: route.fixedCost ?? estimate(route.prices, source) };
      for (const { definition, by } of route.limits) {
        const hash = by && (await hashOfValues(by.map((value) => readText(value, source))));
        if (hash) priced.values = { ...priced.values, [definition.name]: hash };
      }
      if (release) {
        const target = { kind: release.kind, id: readId(release.id, source) };
        priced.release = { target, cost: estimate(release.prices, source) };
      }
      if (!usage || !inspection || element) return priced;
      return inspection.price(priced, pricing.models, request, body as RequestBody);
    }
    throw new Unreadable(`${describe(firstMiss as Value)} is missing, or is not one that this path takes`);
  };

  if (batch) await prepare([WHOLE_JSON]);
  if (!batch || body?.json("") === undefined || !body.scanner.isArray) return price();
  return priceBatch(await Promise.all(body.elements.map(price)));
}

interface Parts {
  request: Request;
  params: Candidate["params"];
  body: RequestBody | undefined;
  document: JsonDocument | undefined;
}

function valueIn(value: Value, { request, params, body, document }: Parts): unknown {
  if (value.header !== undefined) return request.headers.get(value.header);
  if (value.param !== undefined) return params.get(value.param);
  if (value.body !== undefined) return document?.bytes ?? Number(request.headers.get("content-length"));
  if (value.json !== undefined)
    return pointersOf([value])
      .map((pointer) => document?.json(pointer) ?? undefined)
      .find((found) => found !== undefined);
  if (value.form !== undefined && body && body.bytes > 0 && !body.form) throw new Unreadable("The body is not a form");
  const name = (value.form ?? value.query) as string;
  const fields = value.form === undefined ? new URL(request.url).searchParams : (body?.form ?? new URLSearchParams());
  const given = fields.getAll(name);
  // Some origins ignore a name's letter case, or read `to[]` as `to`.
  const isRival = (other: string): boolean =>
    other !== name && `${other}[`.toLowerCase().startsWith(`${name}[`.toLowerCase());
  if (new Set<unknown>(given).size > 1 || [...fields.keys()].some(isRival))
    throw new Unreadable(`${describe(value)} is given more than once, or in another spelling`);
  return given[0];
}

export function readId(value: Value, source: Source): string {
  const found = read(value, source);
  // Past 2^53 two ids could read as one number.
  const id = Number.isSafeInteger(found) ? String(found) : found;
  if (!isId(id)) throw new Unreadable(`${describe(value)} is not an id`);
  return id;
}

/** A value that a limit is counted by. */
function readText(value: Value, source: Source): string {
  const found = read(value, (each) => {
    const given = source(each);
    return typeof given === "string" && given.trim() === "" ? undefined : given;
  });
  // The runtime joins a header that is given twice with a comma, and an origin may read either part.
  if (typeof found === "object" || (value.header !== undefined && String(found).includes(",")))
    throw new Unreadable(`${describe(value)} must be a single value`);
  return String(found);
}

function estimate(prices: Price[], source: Source): Cost {
  const entries = prices.flatMap(({ unit, estimate: sum }) => {
    if (!sum) return [];
    // A client must not be able to ask for work at no cost.
    const least = termsOf([sum]).length > 0 ? 1 : 0;
    return [[unit, Math.max(least, total(sum, unit, source))]];
  });
  return Object.fromEntries(entries);
}
