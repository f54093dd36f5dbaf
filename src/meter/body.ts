import { createParser, type EventSourceParser } from "eventsource-parser";
import type { Value } from "../policy/schema.ts";
import { atPointer, readsBody, Unreadable } from "./values.ts";

/** Reads the values that a policy wants from a body, as its chunks go by. It keeps at most `maxBytes`. */
export class BodyMeter {
  bytes = 0;
  /** Too much to keep, so JSON values can no longer be read. */
  overflowed = false;
  /** The last event was the `[DONE]` of a completion, at which clients hang up without waiting for the end. */
  saidDone = false;
  readonly #maxBytes: number;
  readonly #pointers: string[];
  readonly #decoder = new TextDecoder();
  readonly #events: EventSourceParser | undefined;
  readonly #lastSeen = new Map<string, unknown>();
  #text = "";
  #parsed: { json: unknown } | undefined;

  constructor(values: Value[], maxBytes: number, eventStream: boolean) {
    this.#maxBytes = maxBytes;
    this.#pointers = values.filter(readsBody).flatMap(({ json }) => json ?? []);
    if (!eventStream) return;
    this.#events = createParser({
      maxBufferSize: maxBytes,
      onEvent: ({ data }) => this.#noteEvent(data),
      onError: ({ type }) => {
        this.overflowed ||= type === "max-buffer-size-exceeded";
      },
    });
  }

  feed(chunk: Uint8Array): void {
    this.bytes += chunk.byteLength;
    if (this.#pointers.length === 0 || this.overflowed) return;
    if (this.#events) this.#events.feed(this.#decoder.decode(chunk, { stream: true }));
    else if (this.bytes <= this.#maxBytes) this.#text += this.#decoder.decode(chunk, { stream: true });
    else [this.overflowed, this.#text] = [true, ""];
  }

  /** The body has ended as it should. */
  end(): void {
    // Some origins leave the blank line off their last event.
    if (!this.overflowed) this.#events?.feed("\n\n");
  }

  /** Reads a copy of the body, up to `maxBytes`, and tells whether that was all of it. */
  async readAhead(copy: ReadableStream<Uint8Array>, timeoutMs: number): Promise<boolean> {
    const reader = copy.getReader();
    const late = Promise.withResolvers<undefined>();
    const timer = setTimeout(() => late.resolve(undefined), timeoutMs);
    const readAll = async (): Promise<boolean> => {
      for (;;) {
        const { done, value } = await reader.read();
        if (done) return true;
        this.feed(value);
        if (this.bytes > this.#maxBytes) return false;
      }
    };
    const whole = await Promise.race([readAll().catch(() => false), late.promise]);
    clearTimeout(timer);
    // Cancelling one copy settles only when the other is done with too.
    if (!whole) reader.cancel().catch(() => {});
    return whole === true;
  }

  json(pointer: string): unknown {
    if (this.#events) return this.#lastSeen.get(pointer);
    if (this.overflowed) throw new Unreadable(`The body is larger than ${this.#maxBytes} bytes`, 413);
    try {
      this.#parsed ??= { json: this.bytes === 0 ? undefined : JSON.parse(this.#text + this.#decoder.decode()) };
    } catch {
      throw new Unreadable("The body is not valid JSON");
    }
    return atPointer(this.#parsed.json, pointer);
  }

  /** The JSON text, for checks that a parsed value cannot answer. */
  get text(): string {
    return this.#text;
  }

  #noteEvent(data: string): void {
    this.saidDone = data === "[DONE]";
    let json: unknown;
    try {
      json = JSON.parse(data);
    } catch {
      return;
    }
    for (const pointer of this.#pointers) {
      const found = atPointer(json, pointer);
      if (found !== undefined && found !== null) this.#lastSeen.set(pointer, found);
    }
  }
}

export function isEventStream(headers: Headers): boolean {
  return /^\s*text\/event-stream/i.test(headers.get("content-type") ?? "");
}
