import { isId } from "../identity/ids.ts";
import type { HoldName } from "../ledger/commands.ts";
import type { Cost } from "../limits/definition.ts";
import type { Candidate } from "../policy/match.ts";
import { type Price, type Route, termsOf } from "../policy/policy.ts";
import type { Value } from "../policy/schema.ts";
import type { BodyMeter } from "./body.ts";
import { describe, pointersOf, read, readsBody, type Source, total, Unreadable } from "./values.ts";

/** What a request asks for. */
export interface PricedRequest {
  route: Route;
  cost: Cost;
  /** The hold that it closes, and that hold's cost as far as the request gives it. */
  release?: { target: HoldName; cost: Cost };
}

/** The priced request, if the route's price needs no value from the request. */
export function fixedPrice({ route }: Candidate): PricedRequest | undefined {
  return route.fixedCost && !route.when && !route.release ? { route, cost: route.fixedCost } : undefined;
}

/** The values that pricing a request for this route reads, once its `when` has held. */
function pricedValues({ prices, release }: Route): Value[] {
  const estimates = [...prices, ...(release?.prices ?? [])].map(({ estimate }) => estimate);
  return [...termsOf(estimates), ...(release ? [release.id] : [])];
}

/** Every value that `priceRequest` may read. */
export function requestValues(candidates: Candidate[]): Value[] {
  return candidates.flatMap(({ route }) => [...(route.when ? [route.when] : []), ...pricedValues(route)]);
}

/** Picks the route and prices the request. Throws `Unreadable`. `meterBody` is called at most once. */
export async function priceRequest(
  request: Request,
  candidates: Candidate[],
  meterBody: (pointers: string[]) => Promise<BodyMeter | undefined>,
): Promise<PricedRequest> {
  let body: BodyMeter | undefined;
  const length = request.headers.get("content-length");
  const prepare = async (values: Value[]): Promise<void> => {
    // HTTP enforces a declared `Content-Length`, so the body need not be read only to learn its size.
    if (values.some((value) => value.json !== undefined || (readsBody(value) && length === null)))
      body ??= await meterBody(pointersOf(requestValues(candidates)));
  };
  const readJson = (pointer: string): unknown => {
    const found = body?.json(pointer);
    const key = body?.rivalledKey(pointer);
    // Origins differ on which of two such keys wins, so one could act on a value other than the one that was
    // priced.
    if (key !== undefined) throw new Unreadable(`The body has the key ${key} twice, or in another letter case`);
    return found;
  };
  const sourceOf =
    ({ params }: Candidate): Source =>
    (value) => {
      if (value.header !== undefined) return request.headers.get(value.header);
      if (value.param !== undefined) return params.get(value.param);
      if (value.json !== undefined) return readJson(value.json);
      if (value.body !== undefined) return body?.bytes ?? Number(length);
      const given = new URL(request.url).searchParams.getAll(value.query as string);
      if (new Set(given).size > 1) throw new Unreadable(`${describe(value)} is given more than once`);
      return given[0];
    };

  for (const candidate of candidates) {
    const { route } = candidate;
    const { when, release, prices } = route;
    const source = sourceOf(candidate);
    if (when) {
      await prepare([when]);
      const found = source(when) ?? when.default;
      if (typeof found === "object" || found === undefined || !when.in.map(String).includes(String(found))) continue;
    }
    await prepare(pricedValues(route));
    return {
      route,
      cost: route.fixedCost ?? estimate(prices, source),
      release: release && {
        target: { kind: release.kind, id: readId(release.id, source) },
        cost: estimate(release.prices, source),
      },
    };
  }
  throw new Unreadable(
    `${describe((candidates[0] as Candidate).route.when as Value)} is missing, or is not one that this path takes`,
  );
}

export function readId(value: Value, source: Source): string {
  const found = read(value, source);
  // Past 2^53 two ids could read as one number.
  const id = Number.isSafeInteger(found) ? String(found) : found;
  if (!isId(id)) throw new Unreadable(`${describe(value)} is not an id`);
  return id;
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
