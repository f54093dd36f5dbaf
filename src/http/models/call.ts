import type { Cost } from "../../core/limits/definition.ts";
import { MAX_AMOUNT } from "../../core/limits/rule.ts";
import { routedPath } from "../../policy/paths.ts";
import type { Route } from "../../policy/policy.ts";
import type { Extra, Model } from "../../policy/schema.ts";
import type { RequestBody } from "../metering/request-body.ts";
import type { ResponseBody } from "../metering/response-body.ts";
import { type StringSize, StringSizes } from "../metering/string-sizes.ts";
import { describe, Unreadable, wholeNumber } from "../metering/values.ts";
import type { ApiRequest, Edit, Input, WireFormat } from "./wire-format.ts";

const BYTES_PER_TOKEN = 4;
/** What is reserved for an image or a file, whose size says little of its tokens. */
const MEDIA_TOKENS = 1600;
const MILLION = 1_000_000n;
const NO_INPUT: Input = { fresh: 0, cached: 0, written: 0 };

export interface Bill {
  cost: Cost;
  /** The provider did not report all of it. */
  estimated: boolean;
}

/** An API that a route may name in `usage`. */
export interface ModelApi extends WireFormat {
  /** Throws `Unreadable` for a request that cannot be priced. */
  begin(route: Route, models: Map<string, Model>, request: ModelRequest): ModelCall;
}

export function metered(format: WireFormat): ModelApi {
  return { ...format, begin: (route, models, request) => new ModelCall(format, route, models, request) };
}

/** One call to a model: what is reserved for it, and what it is billed. */
export class ModelCall {
  readonly api: WireFormat;
  readonly modelName: string;
  readonly reserved: Cost;
  readonly edit: Edit | undefined;
  readonly requestBytes: number;
  readonly background: boolean;
  /** Where the request names something that the provider has stored, if it does. */
  readonly stored: string | undefined;
  /** Give these to the reader of the response. */
  readonly strings: StringSizes = new StringSizes();
  readonly #deltas: StringSize;
  readonly #texts: StringSize;
  readonly #model: Model;
  readonly #units: string[];
  readonly #input: Input;
  readonly #mostOutput: number;
  readonly #isFree: boolean;
  readonly #isEmbedding: boolean;

  constructor(
    api: WireFormat,
    route: Route,
    models: Map<string, Model>,
    { request, body, media, extras }: ModelRequest,
  ) {
    const usage = route.usage as NonNullable<Route["usage"]>;
    const { model: named, output, choices = 1, background = false, free, edit } = api.ask(apiRequest(request, body));
    const name = usage.model ?? named;
    if (typeof name !== "string") throw new Unreadable("The request names no model");
    const shown = JSON.stringify(name.slice(0, 100));
    const model = models.get(name);
    if (!model) throw new Unreadable(`The model ${shown} is not offered here`);
    if (output !== 0 && model.output === undefined) throw new Unreadable(`The model ${shown} is only for embeddings`);
    if (background && !route.hold)
      throw new Unreadable("A background response is not offered here, since it reports no usage to bill");
    for (const [extra, where] of extras ?? []) {
      if (extra === "stored") this.stored = where;
      else if (!free && !route.allow.includes(extra))
        throw new Unreadable(`${where} is not offered here, since it has a price of its own`);
    }
    [this.api, this.edit, this.background, this.#model, this.#units] = [api, edit, background, model, usage.units];
    [this.#deltas, this.#texts] = [this.strings.watch(api.deltas), this.strings.watch(api.texts)];
    const fresh = Math.ceil((body.bytes - media.bytes) / BYTES_PER_TOKEN) + media.count * MEDIA_TOKENS;
    this.modelName = name;
    this.requestBytes = body.bytes;
    this.#input = { ...NO_INPUT, fresh };
    this.#mostOutput = (output ?? model.max_output ?? 0) * choices;
    this.#isFree = free === true;
    this.#isEmbedding = output === 0;
    this.reserved = free ? this.#cost(NO_INPUT, 0) : this.#cost(this.#input, this.#mostOutput);
  }

  /** `failed` says that the provider answered with an error or broke off. A client that leaves is no failure. */
  bill(response: ResponseBody | undefined, failed: boolean): Bill {
    const get = response?.lastSeen ?? (() => undefined);
    const report = this.api.report((pointer) => countIn(get(pointer)), get);
    const { count, bytes } = this.#deltas.count > 0 ? this.#deltas : this.#texts;
    const counted = Math.min(this.#mostOutput, Math.max(count, Math.ceil(bytes / BYTES_PER_TOKEN)));
    let { input, output = this.#isEmbedding ? 0 : undefined, leastOutput = 0 } = report;
    // A usage that denies the output was sent before it, or is the zeros that some providers send where they have none.
    if (counted > 0 && output === 0) {
      output = undefined;
      if (!(input?.fresh || input?.cached || input?.written)) input = undefined;
    }
    // A running total that is far below the text since seen is out of date.
    if (report.isRunning && output !== undefined && counted > 4 * (output + 4)) output = undefined;
    if (input && output !== undefined) return { cost: this.#cost(input, output), estimated: false };
    if ((failed || report.error || this.#isFree) && counted === 0)
      return { cost: this.#cost(input ?? NO_INPUT, output ?? leastOutput), estimated: false };
    return { cost: this.#cost(input ?? this.#input, output ?? Math.max(leastOutput, counted)), estimated: true };
  }

  /** Money is summed exactly, and rounded up once. */
  #cost({ fresh, cached, written }: Input, output: number): Cost {
    const { input: price, cached_input = price, cache_write = price, output: outputPrice = 0 } = this.#model;
    const parts = [
      [fresh, price],
      [cached, cached_input],
      [written, cache_write],
      [output, outputPrice],
    ] as const;
    const millionths = parts.reduce((sum, [tokens, each]) => sum + BigInt(tokens) * BigInt(each), 0n);
    const all: Cost = {
      tokens: fresh + cached + written + output,
      money: Number((millionths + MILLION - 1n) / MILLION),
    };
    return Object.fromEntries(this.#units.map((unit) => [unit, Math.min(MAX_AMOUNT, all[unit] as number)]));
  }
}

export interface ModelRequest {
  request: Request;
  body: RequestBody;
  /** What the body has at the API's `media`. */
  media: StringSize;
  extras: Map<Extra, string> | undefined;
}

function countIn(value: unknown): number | undefined {
  return typeof value === "number" && value >= 0 && value <= MAX_AMOUNT ? Math.ceil(value) : undefined;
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
