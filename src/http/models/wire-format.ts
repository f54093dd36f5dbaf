import type { ApiName, Model } from "../../policy/schema.ts";
import type { SignFinder } from "./signs.ts";

/** Gives the value at a JSON pointer. An object or an array is only known to be there. */
type Lookup = (pointer: string) => unknown;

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
export interface Ask {
  model: unknown;
  /** Models that may answer in its place, besides those that the signs name. */
  fallbacks?: string[];
  /** The most output of one choice: 0 for a call that has none, and absent if the request names no limit. */
  output?: number;
  choices?: number;
  streams?: boolean;
  /** It only counts tokens, which providers do not charge for. */
  free?: boolean;
  /** The work goes on after the response, which reports no usage. */
  background?: boolean;
  /** Makes the stream report its usage, in an event that the client did not ask for. */
  askForUsage?(): Edit;
}

/** One provider's wire format. Places of strings are `PARENT/KEY`, at any depth. */
export interface WireFormat {
  name: ApiName;
  requestPointers: string[];
  /** Where a request has images and files, inline or by reference. */
  media: string[];
  /** Where a request that shows `inline` hands back a generated image or a signature, which is not text. */
  encoded?: string[];
  ask(request: ApiRequest): Ask;
  findSigns(): SignFinder;

  /** Where a response has its usage, as an object or as single counts. spellings.ts says what each field means. */
  usage: string[];
  /** Where a stream has a usage from before its output. */
  opening?: string;
  /** The count of input leaves out what was read from the cache or written to it. */
  cacheIsApart?: boolean;
  /** A count of 0 is left out. */
  omitsZeros?: boolean;
  /** The counts are running guesses until the answer ends, and may then fall. */
  guesses?: boolean;
  /** Where a response tells what ran, or how far it has come. `*` stands for every element of an array. */
  marks: Mark[];
  /** Where a response names the model that answered. */
  model: string[];
  /** Where a stream has pieces of output, and where a response has it whole. */
  deltas: string[];
  texts: string[];

  showModel(model: Model): object;
  showModels(models: Model[]): object;
}

/** A value other than null at one of these pointers. With `only`, it must be text like that. */
export interface Mark {
  /**
   * - `ended`: the answer is complete. `pending`: it is still to come, in the background. `choice`: the event is part of it.
   * - `search`: one hosted search ran. `visit`: one of those only opened a page, which is free.
   * - `query`: the same searches, where a response may list them a second time.
   * - `unpriced`: the provider charges for something that the table has no price for.
   */
  is: "ended" | "pending" | "cancelled" | "error" | "choice" | "search" | "visit" | "query" | "unpriced";
  at: string[];
  only?: RegExp;
}

/** The highest of these limits on output, if any is one. Providers take 0 or less for no limit. */
export function highest(...limits: (number | undefined)[]): number | undefined {
  return Math.max(0, ...limits.map((limit) => limit ?? 0)) || undefined;
}
