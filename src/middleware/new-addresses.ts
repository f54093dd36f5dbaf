import QuickLRU from "quick-lru";
import { networkOf } from "../identity/address.ts";
import { Throttle } from "../time/throttle.ts";

// Each address that is counted has an object, and Cloudflare limits how fast an account may make
// new ones. So an isolate rations the addresses that it has not seen before.

const seen = new QuickLRU<string, true>({ maxSize: 10_000 });
const byCaller = new Throttle({ burst: 200, everyMs: 100 });
const inAll = new Throttle({ burst: 1000, everyMs: 10 });

/** Whether an address may have an object. When strangers have used up the ration, a known account has its own. */
export async function mayCount(address: string, account: () => Promise<string | undefined>): Promise<boolean> {
  if (seen.has(address)) return true;
  if (!(byCaller.take(networkOf(address)) && inAll.take())) {
    const known = await account();
    if (known === undefined || !byCaller.take(`account ${known}`)) return false;
  }
  seen.set(address, true);
  return true;
}
