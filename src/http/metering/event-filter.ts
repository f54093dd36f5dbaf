/** An event that is longer than this is passed on unjudged, so that memory stays constant. */
const MAX_HELD_BYTES = 16 * 1024;

/** Takes chosen events out of an event stream. It holds back only the part of an event that has yet to end. */
export class EventFilter {
  #ready: Uint8Array[] = [];
  /** The present event's bytes from earlier chunks. */
  #held: Uint8Array[] = [];
  #eventBytes = 0;
  /** In the present chunk: where the bytes that pass begin, and where the present event does. */
  #passFrom = 0;
  #eventFrom = 0;

  /** The present event ends just before `end`. */
  endEvent(chunk: Uint8Array, end: number, hide: boolean): void {
    if (hide && this.#eventBytes <= MAX_HELD_BYTES) {
      this.#ready.push(chunk.subarray(this.#passFrom, this.#eventFrom));
      this.#held = [];
      this.#passFrom = end;
    } else if (this.#held.length > 0) this.#release();
    this.#eventBytes = 0;
    this.#eventFrom = end;
  }

  endChunk(chunk: Uint8Array): void {
    this.#ready.push(chunk.subarray(this.#passFrom, this.#eventFrom));
    if (this.#eventFrom < chunk.length) this.#held.push(new Uint8Array(chunk.subarray(this.#eventFrom)));
    this.#eventBytes += chunk.length - this.#eventFrom;
    if (this.#eventBytes > MAX_HELD_BYTES) this.#release();
    this.#passFrom = this.#eventFrom = 0;
  }

  /** The bytes that may go on to the client. */
  take(): Uint8Array[] {
    const ready = this.#ready.filter(({ length }) => length > 0);
    this.#ready = [];
    return ready;
  }

  /** Ends a last event that had no blank line after it. */
  end(hide: boolean): void {
    this.endEvent(new Uint8Array(), 0, hide);
  }

  #release(): void {
    for (const bytes of this.#held) this.#ready.push(bytes);
    this.#held = [];
  }
}
