import { overloaded, type Unavailable } from "../core/protocol/decision.ts";
import { networkOf } from "../identity/address.ts";
import { RecentMap } from "../runtime/recent-map.ts";
import { Throttle } from "../runtime/throttle.ts";

export const TOO_MANY_ADDRESSES: Unavailable = overloaded("too many new addresses are calling");

/**
 * Rations the addresses that an isolate has not seen before. Each address that is counted has an
 * object, and Cloudflare limits how fast an account may make new objects.
 */
export class NewAddresses {
  readonly #seen = new RecentMap<string, true>(10_000);
  readonly #byCaller = new Throttle({ burst: 200, everyMs: 100 });
  readonly #inAll = new Throttle({ burst: 1000, everyMs: 10 });

  /** Whether an address may have an object. When strangers have used up the ration, a known account has its own. */
  async mayCount(address: string, account?: () => Promise<string | undefined>): Promise<boolean> {
    if (this.#seen.has(address)) return true;
    if (!(this.#byCaller.take(networkOf(address)) && this.#inAll.take())) {
      const known = await account?.();
      if (known === undefined || !this.#byCaller.take(`account ${known}`)) return false;
    }
    this.#seen.set(address, true);
    return true;
  }
}
