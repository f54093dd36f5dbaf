import { JsonScanner } from "./json-scanner.ts";

const [LF, CR, COLON] = [0x0a, 0x0d, 0x3a];
const NEWLINE = Uint8Array.of(LF);
/** Matches the field name `data`, which may follow a byte order mark on the stream's first line. */
const DATA_FIELD = /^(\xEF\xBB\xBF)?data$/;
/** Enough of a field's name, or of an event's data, to tell whether it is one that matters. */
const KEPT_BYTES = 16;

/** Reads an event stream as its bytes go by, and keeps the last value that any event had at each pointer. */
export class EventScanner {
  /** The last event was the `[DONE]` of a completion, at which clients hang up without waiting for the end. */
  saidDone = false;
  readonly #pointers: string[];
  readonly #json: JsonScanner;
  readonly #lastSeen = new Map<string, unknown>();
  #line: "name" | "data" | "other" = "name";
  #name = "";
  /** How the present event's data begins, if it has any. */
  #data: string | undefined;
  #afterCr = false;

  constructor(pointers: string[]) {
    this.#pointers = pointers;
    this.#json = new JsonScanner(pointers);
  }

  feed(bytes: Uint8Array): void {
    for (let at = 0; at < bytes.length; ) {
      const byte = bytes[at] as number;
      const endsCrLf = this.#afterCr && byte === LF;
      this.#afterCr = byte === CR;
      if (byte === LF || byte === CR) {
        if (!endsCrLf) this.#endLine();
        at++;
      } else if (this.#line === "name") {
        if (byte === COLON) this.#line = DATA_FIELD.test(this.#name) ? "data" : "other";
        else if (this.#name.length < KEPT_BYTES) this.#name += String.fromCharCode(byte);
        at++;
      } else {
        const start = at;
        while (at < bytes.length && bytes[at] !== LF && bytes[at] !== CR) at++;
        if (this.#line === "data") this.#readData(bytes, start, at);
      }
    }
  }

  /** Some origins leave the blank line off their last event. */
  end(): void {
    this.#endEvent();
  }

  get(pointer: string): unknown {
    return this.#lastSeen.get(pointer);
  }

  #readData(bytes: Uint8Array, start: number, end: number): void {
    this.#json.feed(bytes, start, end);
    this.#data ??= "";
    for (let at = start; at < end && this.#data.length < KEPT_BYTES; at++)
      this.#data += String.fromCharCode(bytes[at] as number);
  }

  #endLine(): void {
    if (this.#line === "data") this.#readData(NEWLINE, 0, 1);
    else if (this.#line === "name" && this.#name === "") this.#endEvent();
    [this.#line, this.#name] = ["name", ""];
  }

  #endEvent(): void {
    if (this.#data === undefined) return;
    this.saidDone = this.#data.trim() === "[DONE]";
    for (const pointer of this.#json.end() ? this.#pointers : []) {
      const found = this.#json.get(pointer);
      if (found !== undefined && found !== null) this.#lastSeen.set(pointer, found);
    }
    this.#json.reset();
    this.#data = undefined;
  }
}
