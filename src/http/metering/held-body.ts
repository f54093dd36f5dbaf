import { within } from "../../runtime/time.ts";
import { Claim, type ClaimTerms } from "./budget.ts";

const FIRST_BLOCK_BYTES = 1024;
const LARGEST_BLOCK_BYTES = 128 * 1024;
/** A body this small needs no claim on the budget once it is read, since a connection's own buffers hold as much. */
export const SMALL_BODY_BYTES = 16 * 1024;

export type ReadOutcome = "whole" | "too-large" | "no-room" | "broken";

/** A body that is read ahead and kept, once, within the isolate's budget, until it is passed on. */
export class HeldBody {
  bytes = 0;
  readonly #reader: ReadableStreamDefaultReader<Uint8Array>;
  readonly #terms: ClaimTerms;
  readonly #length: number | undefined;
  readonly #claim: Claim;
  readonly #lost = Promise.withResolvers<ReadOutcome>();
  /** Chunks are copied into these, since a sender can make each chunk one byte in a large buffer. */
  #blocks: Uint8Array[] = [];
  #capacity = 0;
  /** A read of the source whose chunk has not been copied into the blocks. */
  #pending: Promise<ReadableStreamReadResult<Uint8Array>> | undefined;
  #state: "reading" | "held" | "dropped" = "reading";

  /** `length` is the declared `Content-Length`, where HTTP enforces it. */
  constructor(body: ReadableStream<Uint8Array>, length: number | undefined, terms: ClaimTerms) {
    this.#reader = body.getReader();
    this.#length = length;
    this.#terms = terms;
    this.#claim = new Claim(terms, () => {
      if (this.#state === "reading") this.#lost.resolve("no-room");
      else [this.#state, this.#blocks] = ["dropped", []];
    });
  }

  /** Reads for up to the claim's `ttlMs`. Whatever the outcome, `stream` still gives the whole body. */
  async read(): Promise<ReadOutcome> {
    const reading = Promise.race([this.#readAll().catch((): ReadOutcome => "broken"), this.#lost.promise]);
    const outcome = (await within(this.#terms.ttlMs, reading)) ?? "broken";
    this.#state = "held";
    const last = this.#blocks.pop();
    if (last) this.#blocks.push(last.subarray(0, last.length - (this.#capacity - this.bytes)));
    this.#claim.pinned = true;
    this.#claim.resize(Math.min(this.#claim.bytes, this.#capacity));
    return outcome;
  }

  get chunks(): readonly Uint8Array[] {
    return this.#blocks;
  }

  /** The body from its start. The budget gets each part back as it is read. */
  stream(): ReadableStream<Uint8Array> {
    const source: UnderlyingSource<Uint8Array> = {
      expectedLength: this.#length,
      pull: async (controller) => {
        if (this.#state === "dropped") throw new Error("The body was left unread for too long");
        const block = this.#blocks.shift();
        if (block) this.#claim.resize(Math.max(0, this.#claim.bytes - block.buffer.byteLength));
        const chunk = block ?? (await this.#next());
        if (chunk) controller.enqueue(chunk);
        else controller.close();
      },
      cancel: (reason) => {
        this.#blocks = [];
        this.release();
        return this.#reader.cancel(reason);
      },
    };
    return new ReadableStream(source, { highWaterMark: 0 });
  }

  /** Gives the body's bytes back to the budget, once the limiter no longer has to keep them. */
  release(): void {
    this.#claim.release();
  }

  async #next(): Promise<Uint8Array | undefined> {
    const read = this.#pending ?? this.#reader.read();
    this.#pending = undefined;
    return (await read).value;
  }

  async #readAll(): Promise<ReadOutcome> {
    const { maxBody } = this.#terms;
    if ((this.#length ?? 0) > maxBody) return "too-large";
    if (!this.#claim.resize(this.#length ?? FIRST_BLOCK_BYTES)) return "no-room";
    for (;;) {
      this.#pending = this.#reader.read();
      const { value } = await this.#pending;
      if (!value || this.#state !== "reading") return "whole";
      const bytes = this.bytes + value.length;
      if (bytes > maxBody) return "too-large";
      const filled = this.#blocks.at(-1);
      const spare = this.#capacity - this.bytes;
      const added = bytes > this.#capacity ? this.#addBlock(bytes) : undefined;
      if (added === "no-room") return added;
      filled?.set(value.subarray(0, spare), filled.length - spare);
      added?.set(value.subarray(spare));
      this.bytes = bytes;
    }
  }

  /** Makes room for `bytes` in all. Blocks grow with the body, so a small one takes little. */
  #addBlock(bytes: number): Uint8Array | "no-room" {
    const ahead = Math.min(Math.max(this.#capacity, FIRST_BLOCK_BYTES), LARGEST_BLOCK_BYTES);
    const capacity = Math.max(bytes, Math.min(this.#capacity + ahead, this.#length ?? this.#terms.maxBody));
    if (!this.#claim.resize(Math.max(capacity, this.#length ?? 0))) return "no-room";
    const block = new Uint8Array(capacity - this.#capacity);
    this.#blocks.push(block);
    this.#capacity = capacity;
    return block;
  }
}

export function declaredLength(headers: Headers): number | undefined {
  const length = headers.get("content-length");
  return length !== null && /^\d+$/.test(length) ? Number(length) : undefined;
}
