import type { EventFilter } from "./event-filter.ts";
import type { JsonScanner } from "./json-scanner.ts";

const [LF, CR, COLON] = [0x0a, 0x0d, 0x3a];
const NEWLINE = Uint8Array.of(LF);
/** Enough of a field's name, or of an event's data, to tell whether it is one that matters. */
const KEPT_BYTES = 16;

/** Finds the JSON documents in an event stream as its bytes go by. */
export class EventScanner {
  /** The last event was the `[DONE]` of a completion, at which clients hang up without waiting for the end. */
  saidDone = false;
  readonly #json: JsonScanner;
  readonly #onDocument: () => boolean;
  readonly #filter: EventFilter | undefined;
  #line: "name" | "data" | "other" = "name";
  #name = "";
  /** How the present event's data begins, if it has any. An object is kept no further than its brace. */
  #data: string | undefined;
  #afterCr = false;
  #hidLast = false;

  /** `onDocument` reads from `json`, and tells whether `filter` should hide the event. */
  constructor(json: JsonScanner, onDocument: () => boolean, filter?: EventFilter) {
    this.#json = json;
    this.#onDocument = onDocument;
    this.#filter = filter;
  }

  feed(bytes: Uint8Array): void {
    // Searching is far quicker than looking at each byte, and most streams have no CR at all.
    let nextCr = -1;
    let nextLf = -1;
    for (let at = 0; at < bytes.length; ) {
      const byte = bytes[at] as number;
      const endsCrLf = this.#afterCr && byte === LF;
      this.#afterCr = byte === CR;
      if (byte === LF || byte === CR) {
        if (!endsCrLf) this.#endLine();
        at++;
        // Lines before an event's data, such as comments that keep the connection alive, need not wait for it.
        if (this.#data === undefined) this.#filter?.endEvent(bytes, at, this.#hidLast);
      } else if (this.#line === "name") {
        if (byte === COLON) this.#line = isData(this.#name) ? "data" : "other";
        else if (this.#name.length < KEPT_BYTES) this.#name += String.fromCharCode(byte);
        at++;
      } else {
        if (nextCr < at) nextCr = indexOrEnd(bytes, CR, at);
        if (nextLf < at) nextLf = indexOrEnd(bytes, LF, at);
        const end = Math.min(nextCr, nextLf);
        if (this.#line === "data") this.#readData(bytes, at, end);
        at = end;
      }
    }
    this.#filter?.endChunk(bytes);
  }

  /** Some origins leave the blank line off their last event. */
  end(): void {
    const hide = this.#endEvent();
    this.#filter?.end(hide);
  }

  #readData(bytes: Uint8Array, start: number, end: number): void {
    this.#json.feed(bytes, start, end);
    this.#data ??= "";
    for (let at = start; at < end && this.#data.length < KEPT_BYTES && !this.#data.endsWith("{"); at++)
      this.#data += String.fromCharCode(bytes[at] as number);
  }

  #endLine(): void {
    if (this.#line === "data") this.#readData(NEWLINE, 0, 1);
    this.#hidLast = this.#line === "name" && this.#name === "" && this.#endEvent();
    this.#line = "name";
    this.#name = "";
  }

  /** Tells whether the event is to be hidden. */
  #endEvent(): boolean {
    if (this.#data === undefined) return false;
    this.saidDone = this.#data.trim() === "[DONE]";
    const hide = this.#json.end() && this.#onDocument();
    this.#json.reset();
    this.#data = undefined;
    return hide;
  }
}

/** A byte order mark may come before the stream's first line. */
const isData = (name: string): boolean => name === "data" || name === "\xEF\xBB\xBFdata";

function indexOrEnd(bytes: Uint8Array, byte: number, from: number): number {
  const index = bytes.indexOf(byte, from);
  return index < 0 ? bytes.length : index;
}
