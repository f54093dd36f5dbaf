import { EventScanner } from "./event-scanner.ts";
import { Inflater } from "./inflater.ts";
import { JsonScanner } from "./json-scanner.ts";
import { Unreadable } from "./values.ts";

interface BodyTerms {
  pointers: string[];
  /** The coding of the chunks that will be fed. */
  coding?: string;
  eventStream?: boolean;
  /** Told how much has been read, after inflating. It throws `Unreadable` to stop the reading. */
  check?(bytes: number, parts: number): void;
}

/** Reads the values that a policy wants from a body as its chunks go by, in constant memory. */
export class BodyMeter {
  readonly #terms: BodyTerms;
  readonly #scanner: JsonScanner | EventScanner;
  #inflater: Inflater | undefined;
  #sentBytes = 0;
  #readBytes = 0;
  #fault: Unreadable | undefined;

  constructor(terms: BodyTerms) {
    this.#terms = terms;
    this.#scanner = terms.eventStream ? new EventScanner(terms.pointers) : new JsonScanner(terms.pointers);
  }

  /** The body's size: as sent, or inflated where its JSON is read. */
  get bytes(): number {
    return Math.max(this.#sentBytes, this.#readBytes);
  }

  get saidDone(): boolean {
    return this.#scanner instanceof EventScanner && this.#scanner.saidDone;
  }

  /** Never rejects: a fault is thrown by `json`. Await it before the next chunk. */
  async feed(chunk: Uint8Array): Promise<void> {
    const { pointers, coding } = this.#terms;
    this.#sentBytes += chunk.byteLength;
    if (pointers.length === 0 || this.#fault) return;
    try {
      if (coding === undefined) return this.#scan(chunk);
      this.#inflater ??= new Inflater(coding, (bytes) => this.#scan(bytes));
      await this.#inflater.write(chunk);
    } catch (error) {
      this.#noteFault(error);
    }
  }

  /** Call this when the whole body has been fed, and not if it broke off. */
  async end(): Promise<void> {
    await this.#inflater?.end().catch((error) => this.#noteFault(error));
    this.#scanner.end();
  }

  /** Throws `Unreadable` if the body could not be read. */
  json(pointer: string): unknown {
    const scanner = this.#scanner;
    if (this.#fault) throw this.#fault;
    if (scanner instanceof JsonScanner && this.#sentBytes > 0 && !scanner.end())
      throw new Unreadable("The body is not valid JSON");
    return scanner.get(pointer);
  }

  /** A key along the pointer's path that the body has twice, or has in another letter case. */
  rivalledKey(pointer: string): string | undefined {
    return this.#scanner instanceof JsonScanner ? this.#scanner.rivalledKey(pointer) : undefined;
  }

  #scan(bytes: Uint8Array): void {
    const scanner = this.#scanner;
    this.#readBytes += bytes.byteLength;
    scanner.feed(bytes);
    this.#terms.check?.(this.#readBytes, scanner instanceof JsonScanner ? scanner.parts : 0);
  }

  #noteFault(error: unknown): void {
    this.#fault ??= error instanceof Unreadable ? error : new Unreadable(`The body could not be read: ${error}`);
  }
}

export function isEventStream(headers: Headers): boolean {
  return /^\s*text\/event-stream/i.test(headers.get("content-type") ?? "");
}
