import { timingSafeEqual } from "hono/utils/buffer";
import QuickLRU from "quick-lru";
import { networkOf } from "../identity/address.ts";
import { hashOf } from "../identity/credential.ts";
import { Throttle } from "../time/throttle.ts";
import { Throttled } from "./throttled.ts";

const MAX_REMEMBERED = 5000;

/** Compares what a caller sends with secret tokens, and limits how many wrong guesses each address may make. */
export class TokenGuard {
  readonly #byAddress = new Throttle({ burst: 10, everyMs: 60_000 });
  readonly #byNetwork = new Throttle({ burst: 100, everyMs: 6000 });
  /** Each address's wrong guesses, as hashes. */
  readonly #counted: QuickLRU<string, true> | undefined;

  /** With `freeRepeats`, a wrong token counts only the first time that an address sends it. */
  constructor({ freeRepeats }: { freeRepeats: boolean }) {
    this.#counted = freeRepeats ? new QuickLRU({ maxSize: MAX_REMEMBERED }) : undefined;
  }

  /**
   * Whether `given` is one of `tokens`, of which an unset or empty one matches nothing. Past the address's
   * allowance it throws `Throttled` whatever was given, since any other answer would confirm a guess.
   */
  async matches(given: string, tokens: (string | undefined)[], address: string): Promise<boolean> {
    const comparisons = await Promise.all(tokens.flatMap((token) => (token ? [timingSafeEqual(token, given)] : [])));
    if (comparisons.length === 0) return false;
    const guess = `${address} ${await hashOf(given)}`;
    // Nothing is awaited from here on, so parallel guesses cannot share one place in the allowance.
    const network = networkOf(address);
    const waitMs = Math.max(this.#byAddress.waitMs(address), this.#byNetwork.waitMs(network));
    if (waitMs > 0) throw new Throttled("Too many wrong tokens have come from this address.", waitMs);
    if (comparisons.includes(true)) return true;
    if (this.#counted?.get(guess)) return false;
    this.#counted?.set(guess, true);
    this.#byAddress.take(address);
    this.#byNetwork.take(network);
    return false;
  }
}
