import { BodyMeter } from "./body.ts";
import { DocumentScanner } from "./document-scanner.ts";
import type { EventFilter } from "./event-filter.ts";
import { EventScanner } from "./event-scanner.ts";
import { code, JsonScanner } from "./json-scanner.ts";
import type { StringSizes } from "./string-sizes.ts";
import { Unreadable } from "./values.ts";

/** How `data:`, `event:`, `id:` and a comment begin. No JSON does. */
const EVENT_STARTS = [..."dei:"].map(code);
const SPACE = code(" ");

/** Reads more from a response than single values, as for a model's usage. */
export interface DocumentReader {
  strings: StringSizes;
  filter?: EventFilter;
  /** Has the scanner watch what it needs. What it returns is called after each document, and tells whether to hide it. */
  attach(json: JsonScanner): () => boolean;
}

interface ResponseTerms {
  pointers: string[];
  coding?: string;
  eventStream?: boolean;
  reader?: DocumentReader;
}

/**
 * Reads a response of any size as it passes: JSON, an event stream, JSON lines or an array of documents.
 * It keeps the last value that any document had at each pointer.
 */
export class ResponseBody {
  /** Set if events are being hidden. What it gives goes to the client in place of the chunks that were fed. */
  readonly filter: EventFilter | undefined;
  readonly #meter: BodyMeter;
  #scanner: EventScanner | DocumentScanner;
  readonly #lastSeen = new Map<string, unknown>();

  constructor({ pointers, coding, eventStream, reader }: ResponseTerms) {
    const json = new JsonScanner(pointers, reader?.strings);
    const read = reader?.attach(json);
    const keep = (pointer: string, value: unknown): unknown => this.#lastSeen.set(pointer, value);
    const onDocument = (): boolean => {
      json.forEachValue(keep);
      return read?.() ?? false;
    };
    // Compressed events cannot be taken out one by one.
    this.filter = eventStream && coding === undefined ? reader?.filter : undefined;
    this.#scanner = eventStream
      ? new EventScanner(json, onDocument, this.filter)
      : new DocumentScanner(json, !pointers.some(expectsArray), onDocument);
    // The SDKs read a model's stream whatever its `Content-Type` says, so its first visible byte decides.
    let mayBeEvents = reader !== undefined && !eventStream;
    const scan = (bytes: Uint8Array): void => {
      const first = mayBeEvents ? bytes.find((byte) => byte > SPACE) : undefined;
      if (EVENT_STARTS.includes(first as number)) this.#scanner = new EventScanner(json, onDocument);
      mayBeEvents &&= first === undefined;
      this.#scanner.feed(bytes);
    };
    this.#meter = new BodyMeter(coding, reader || pointers.length > 0 ? scan : undefined);
  }

  get bytes(): number {
    return this.#meter.bytes;
  }

  get saidDone(): boolean {
    return this.#scanner instanceof EventScanner && this.#scanner.saidDone;
  }

  /** Whether there was something in the body that could not be read. */
  get isGarbled(): boolean {
    return this.#meter.fault !== undefined || (this.#scanner instanceof DocumentScanner && !this.#scanner.isSound);
  }

  /** Never rejects. Await it before the next chunk. */
  feed(chunk: Uint8Array): Promise<void> | undefined {
    return this.#meter.feed(chunk);
  }

  /** Call this when the whole body has been fed, and not if it broke off. */
  async end(): Promise<void> {
    await this.#meter.end();
    this.#scanner.end();
  }

  /** Throws `Unreadable` if the value may have been in a part that could not be read. */
  json(pointers: string[]): unknown {
    const found = pointers.map((pointer) => this.#lastSeen.get(pointer)).find((value) => value !== undefined);
    if (found === undefined && this.isGarbled) throw this.#meter.fault ?? new Unreadable("The body is not valid JSON");
    return found;
  }
}

/** Whether the pointer leads to an element of the body, and not into each. */
export const expectsArray = (pointer: string): boolean => /^\/\d+(\/|$)/.test(pointer);

export function isEventStream(headers: Headers): boolean {
  return /^\s*text\/event-stream/i.test(headers.get("content-type") ?? "");
}
