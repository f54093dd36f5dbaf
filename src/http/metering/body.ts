import { Inflater } from "./inflater.ts";
import { Unreadable } from "./values.ts";

/** Takes a body's bytes, once they are inflated. It throws `Unreadable` to stop the reading. */
export type Scan = (bytes: Uint8Array) => void;

/** Measures a body as its chunks go by, and inflates it for a scanner, in constant memory. */
export class BodyMeter {
  readonly #coding: string | undefined;
  readonly #scan: Scan | undefined;
  #inflater: Inflater | undefined;
  #sentBytes = 0;
  #readBytes = 0;
  #fault: Unreadable | undefined;

  /** `coding` is that of the chunks that will be fed. With no `scan`, they are only measured. */
  constructor(coding: string | undefined, scan: Scan | undefined) {
    this.#coding = coding;
    this.#scan = scan;
  }

  /** The body's size: as sent, or inflated where its JSON is read. */
  get bytes(): number {
    return Math.max(this.#sentBytes, this.#readBytes);
  }

  /** Why the reading stopped, if it did. */
  get fault(): Unreadable | undefined {
    return this.#fault;
  }

  /** Never rejects. Await it before the next chunk. */
  feed(chunk: Uint8Array): Promise<void> | undefined {
    this.#sentBytes += chunk.byteLength;
    if (!this.#scan || this.#fault) return undefined;
    try {
      if (this.#coding === undefined) return void this.#read(chunk);
      this.#inflater ??= new Inflater(this.#coding, (bytes) => this.#read(bytes));
      return this.#inflater.write(chunk).catch((error) => this.#noteFault(error));
    } catch (error) {
      return void this.#noteFault(error);
    }
  }

  /** Call this when the whole body has been fed, and not if it broke off. */
  async end(): Promise<void> {
    await this.#inflater?.end().catch((error) => this.#noteFault(error));
  }

  #read(bytes: Uint8Array): void {
    this.#readBytes += bytes.byteLength;
    this.#scan?.(bytes);
  }

  #noteFault(error: unknown): void {
    this.#fault ??= error instanceof Unreadable ? error : new Unreadable(`The body could not be read: ${error}`);
  }
}
