import type { ApiName, Extra } from "../../policy/schema.ts";

/** Gives the value at a JSON pointer. An object or an array is only known to be there. */
export type Lookup = (pointer: string) => unknown;

/** A request, as far as an API needs it. The pointers must be among the API's `requestPointers`. */
export interface ApiRequest {
  /** Decoded, and with no parameters, empty segments or trailing slash. */
  path: string;
  query: URLSearchParams;
  headers: Headers;
  /** Answers the request with 400. */
  refuse(cause: string): never;
  get: Lookup;
  /** A whole number or a flag, if one is there. Anything else is refused. */
  count(pointer: string): number | undefined;
  flag(pointer: string): boolean | undefined;
  /** The byte at which a value begins. */
  offset(pointer: string): number;
  /** Where an object begins, and whether it is empty. Anything else is refused. */
  object(pointer: string): { offset: number; isEmpty: boolean };
}

/** A change to a request's body. */
export interface Edit {
  offset: number;
  remove: number;
  insert: string;
}

/** What a request asks of a model. */
interface Ask {
  model: unknown;
  /** The most output of one choice: 0 for a call that has none, and absent if the request names no limit. */
  output?: number;
  choices?: number;
  /** It only counts tokens, which providers do not charge for. */
  free?: boolean;
  /** The work goes on after the response, which reports no usage. */
  background?: boolean;
  /** Makes the stream report its usage, in an event that the client did not ask for. */
  edit?: Edit;
}

/** Input tokens, by their price. */
export interface Input {
  fresh: number;
  cached: number;
  written: number;
}

/** What a response has said so far. */
interface Report {
  input?: Input;
  /** All the output up to the report, reasoning included. */
  output?: number;
  /** `output` is a running total, which later pieces may not have brought up to date. */
  isRunning?: boolean;
  /** Output that is known of while `output` is not. */
  leastOutput?: number;
  error?: boolean;
}

/** Is shown each string and object that one request has at `pointers`, in every element of the arrays on the way. */
export interface ExtraFinder {
  pointers: string[];
  see(pointer: string, value: unknown): void;
  /** Each extra that the request asks for, and where it does. */
  found(): Map<Extra, string>;
}

/** One provider's wire format. Places of strings are `PARENT/KEY`, at any depth. */
export interface WireFormat {
  name: ApiName;
  requestPointers: string[];
  /** Where a request has images and files, inline or by reference. */
  media: string[];
  ask(request: ApiRequest): Ask;
  findExtras?(): ExtraFinder;
  responsePointers: string[];
  /** Where a stream has pieces of output, and where a response has it whole. */
  deltas: string[];
  texts: string[];
  /** `count` and `get` give the last value that any document of the response had. */
  report(count: (pointer: string) => number | undefined, get: Lookup): Report;
  /** Whether this is the event that `edit` asks for. */
  isUsageEvent?(event: Lookup): boolean;
}

/** The highest of these limits on output, if any is one. Providers take 0 or less for no limit. */
export function highest(...limits: (number | undefined)[]): number | undefined {
  return Math.max(0, ...limits.map((limit) => limit ?? 0)) || undefined;
}

/** Splits a total that includes what was read from the cache and written to it. */
export function inputWithin(total: number, cached = 0, written = 0): Input {
  return { fresh: Math.max(0, total - cached - written), cached, written };
}
