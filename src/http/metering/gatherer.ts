const GATHER_MS = 1;
const MAX_BYTES = 32 * 1024;
/** This many chunks within `GATHER_MS` are a burst. A model's events come far slower, and are not held at all. */
const BURST_CHUNKS = 3;

/** Joins the chunks of a burst, since each write to the client takes longer than metering the chunk does. */
export class Gatherer {
  readonly #pass: (chunk: Uint8Array) => void;
  #buffer: Uint8Array | undefined;
  #bytes = 0;
  #timer: ReturnType<typeof setTimeout> | undefined;
  #lastAt = 0;
  #inBurst = 0;

  constructor(pass: (chunk: Uint8Array) => void) {
    this.#pass = pass;
  }

  /** Passes the chunk on now, or within `GATHER_MS`. */
  add(chunk: Uint8Array): void {
    const now = Date.now();
    this.#inBurst = now - this.#lastAt <= GATHER_MS ? this.#inBurst + 1 : 1;
    this.#lastAt = now;
    const fits = this.#bytes + chunk.length <= MAX_BYTES;
    if (this.#inBurst < BURST_CHUNKS || !fits) {
      this.flush();
      this.#pass(chunk);
      return;
    }
    this.#buffer ??= new Uint8Array(MAX_BYTES);
    this.#buffer.set(chunk, this.#bytes);
    this.#bytes += chunk.length;
    this.#timer ??= setTimeout(() => this.flush(), GATHER_MS);
  }

  flush(): void {
    if (this.#timer === undefined) return;
    clearTimeout(this.#timer);
    const gathered = (this.#buffer as Uint8Array).slice(0, this.#bytes);
    this.#timer = undefined;
    this.#bytes = 0;
    this.#pass(gathered);
  }
}
