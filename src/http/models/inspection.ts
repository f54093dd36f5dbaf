import { routedPath } from "../../policy/paths.ts";
import type { Route } from "../../policy/policy.ts";
import { JsonScanner } from "../metering/json-scanner.ts";
import type { RequestBody } from "../metering/request-body.ts";
import { StringSizes } from "../metering/string-sizes.ts";
import { describe, Unreadable, wholeNumber } from "../metering/values.ts";
import { ModelCall } from "./call.ts";
import type { Inspection, ModelApi } from "./model-api.ts";
import { Poll } from "./poll.ts";
import type { ApiRequest } from "./wire-format.ts";

/** The body is read once, before its route is chosen, so it is searched for each API that the route could speak. */
export function inspect(apis: ModelApi[]): Inspection {
  const formats = [...new Set(apis)].map(({ format }) => format);
  const readers = formats.map((format) => ({ format, finder: format.findSigns() }));
  const strings = new StringSizes();
  const media = strings.watch(formats.flatMap((format) => format.media));
  const encoded = strings.watch(formats.flatMap((format) => format.encoded ?? []));
  const searches = readers.flatMap(({ finder: { pointers, see } }) =>
    pointers.length > 0 ? new JsonScanner(pointers, undefined, see) : [],
  );
  return {
    needs: { pointers: formats.flatMap((format) => format.requestPointers), strings, searches },
    price({ release, ...priced }, models, request, body) {
      const { api } = priced.route.usage as NonNullable<Route["usage"]>;
      const { format, finder } = readers.find(({ format }) => format.name === api) as (typeof readers)[number];
      if (release) return { ...priced, call: new Poll(format, models, release.target) };
      const ask = format.ask(apiRequest(request, body));
      const findings = finder.found();
      const textBytes = body.bytes - media.bytes - (findings.shown.has("inline") ? encoded.bytes : 0);
      const sizes = { bytes: body.bytes, textBytes, files: media.count };
      const call = new ModelCall(format, priced.route, models, { ask, ...sizes, ...findings });
      return { ...priced, cost: { ...priced.cost, ...call.reserved }, call };
    },
  };
}

function apiRequest({ url, headers }: Request, body: RequestBody): ApiRequest {
  const get = (pointer: string): unknown => body.json(pointer);
  const object = (pointer: string): ReturnType<ApiRequest["object"]> => {
    const { offset, firstByte, members } = body.scanner.placeOf(pointer);
    if (firstByte !== "{".charCodeAt(0)) throw new Unreadable(`${describe({ json: pointer })} must be an object`);
    return { offset, isEmpty: members === 0 };
  };
  // `get` throws if the body is not JSON at all.
  if (get("") === null || typeof get("") !== "object" || body.scanner.isArray)
    throw new Unreadable("The body must be a JSON object");
  const parsed = new URL(url);
  return {
    path: routedPath(parsed),
    query: parsed.searchParams,
    headers,
    refuse(cause) {
      throw new Unreadable(cause);
    },
    get,
    object,
    offset: (pointer) => body.scanner.placeOf(pointer).offset,
    count(pointer) {
      const value = get(pointer) ?? undefined;
      if (value === undefined || (typeof value === "number" && value < 0)) return undefined;
      return wholeNumber(value, describe({ json: pointer }));
    },
    flag(pointer) {
      const value = get(pointer) ?? undefined;
      if (value === undefined || typeof value === "boolean") return value;
      throw new Unreadable(`${describe({ json: pointer })} must be true or false`);
    },
  };
}
