import { networkOf } from "../../identity/address.ts";
import { hashOf } from "../../identity/credential.ts";
import { RecentMap } from "../../runtime/recent-map.ts";
import { Throttle } from "../../runtime/throttle.ts";
import { Throttled } from "../error.ts";

export const TOO_MANY_WRONG_TOKENS = "Too many wrong tokens have come from this address.";
const MAX_REMEMBERED = 5000;

/** Limits how many wrong tokens each address may try. */
export class TokenGuard {
  readonly #byAddress = new Throttle({ burst: 10, everyMs: 60_000 });
  readonly #byNetwork = new Throttle({ burst: 100, everyMs: 6000 });
  /** Each address's wrong guesses, as hashes. */
  readonly #counted: RecentMap<string, true> | undefined;

  /** With `freeRepeats`, a wrong token counts only the first time that an address sends it. */
  constructor({ freeRepeats }: { freeRepeats: boolean }) {
    this.#counted = freeRepeats ? new RecentMap(MAX_REMEMBERED) : undefined;
  }

  /**
   * Gives what `find` makes of the token, and counts a guess if that is nothing. Past the address's allowance it throws
   * `Throttled` whatever was given, since any other answer would confirm a guess.
   */
  async check<Found>(
    given: string,
    address: string,
    find: () => Promise<Found | undefined>,
  ): Promise<Found | undefined> {
    this.#throwIfSpent(address);
    const [found, hash] = await Promise.all([find(), hashOf(given)]);
    // Nothing is awaited from here on, so parallel guesses cannot share one place in the allowance.
    this.#throwIfSpent(address);
    const guess = `${address} ${hash}`;
    if (found || this.#counted?.get(guess)) return found;
    this.#counted?.set(guess, true);
    this.#byAddress.take(address);
    this.#byNetwork.take(networkOf(address));
    return undefined;
  }

  #throwIfSpent(address: string): void {
    const waitMs = Math.max(this.#byAddress.waitMs(address), this.#byNetwork.waitMs(networkOf(address)));
    if (waitMs > 0) throw new Throttled(TOO_MANY_WRONG_TOKENS, waitMs);
  }
}
