import { waitUntil } from "#runtime";
import { type AskDirectory, fingerprintOf } from "../objects/directory/commands.ts";
import { within } from "../runtime/time.ts";

/**
 * The filter takes one MiB. It mistakes an unknown key for a known one 5 times in a million with 100,000 keys, and
 * 2 in 100 with a million.
 */
const BITS = 2 ** 23;
const PROBES = 4;
const REFRESH_MS = 1000;

/** A Bloom filter of every key in the directory. It is loaded only once someone is guessing keys. */
export class KeyFilter {
  readonly #directory: AskDirectory;
  #bits: Uint8Array | undefined;
  /** How far the directory's list has been read. */
  #position: { list?: string; from: number } = { from: 0 };
  #refresh: Promise<boolean> = Promise.resolve(false);
  #refreshedAt = 0;

  constructor(directory: AskDirectory) {
    this.#directory = directory;
  }

  /** False if the key was not in the directory a second ago, and undefined if the directory cannot say. */
  async mayHave(sha256: string, timeoutMs: number): Promise<boolean | undefined> {
    if (this.#has(sha256)) return true;
    if (Math.abs(Date.now() - this.#refreshedAt) >= REFRESH_MS) {
      this.#refresh = this.#readNewKeys(timeoutMs);
      waitUntil(this.#refresh);
    }
    const complete = await within(timeoutMs, this.#refresh);
    return this.#has(sha256) || (complete ? false : undefined);
  }

  /** Notes a key that this isolate has just made, ahead of the next refresh. */
  add(sha256: string): void {
    if (this.#bits) set(this.#bits, fingerprintOf(sha256));
  }

  #has(sha256: string): boolean {
    const bits = this.#bits;
    return bits !== undefined && positions(fingerprintOf(sha256)).every((at) => (bits[at >> 3] as number) & mask(at));
  }

  /** Adds the keys that the directory has listed since the last read. False if it failed before the end of the list. */
  async #readNewKeys(timeoutMs: number): Promise<boolean> {
    this.#bits ??= new Uint8Array(BITS / 8);
    for (let more = true; more; ) {
      this.#refreshedAt = Date.now();
      const page = await this.#directory({ op: "fingerprints", ...this.#position }, timeoutMs);
      if (page.outcome !== "done") return false;
      for (const fingerprint of page.items) set(this.#bits, fingerprint);
      this.#position = { list: page.list, from: page.next };
      more = page.more;
    }
    return true;
  }
}

const mask = (position: number): number => 1 << (position & 7);

function positions(fingerprint: number): number[] {
  const [start, step] = [fingerprint % BITS, Math.floor(fingerprint / BITS) | 1];
  return Array.from({ length: PROBES }, (_, probe) => (start + probe * step) % BITS);
}

function set(bits: Uint8Array, fingerprint: number): void {
  for (const at of positions(fingerprint)) bits[at >> 3] = (bits[at >> 3] as number) | mask(at);
}
