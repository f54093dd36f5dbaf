import { type Definition, isShared, storedName } from "../limits/definition.ts";
import { KINDS } from "../limits/kinds.ts";
import type { LimitStatus } from "../limits/status.ts";
import { amountsOf, type RequestRecord } from "./record.ts";
import type { Requests } from "./requests.ts";

/** A limit that needs more holds than this to expire gets no time. */
const MOST_HOLDS = 1000;

/**
 * Sets `holdsEndAt` on each of the account's limits that counts open holds. `key` is whose limits per key these are.
 */
export function addHoldEnds(
  statuses: LimitStatus[],
  definitions: Definition[],
  requests: Requests,
  key: string | undefined,
): void {
  const pending = statuses.filter(({ type, per, held }) => KINDS[type].countsHolds && !isShared(per) && held > 0);
  if (pending.length === 0) return;
  const holds = requests.holds(undefined, MOST_HOLDS).items;
  for (const status of pending) {
    const { name, per, type, unit, limit, used, held, cost } = status;
    const storedNames = definitions.find((definition) => definition.name === name)?.storedAs ?? [name];
    let excess = Math.max(1, used + held + cost - limit);
    for (const { requestId, expiresAt } of holds.filter((hold) => per !== "key" || hold.key === key)) {
      const record = requests.find(requestId) as RequestRecord;
      const charge = record.charges.find((each) => storedNames.includes(storedName(each)));
      if (charge?.type === type && charge.unit === unit) excess -= amountsOf(record, charge).held;
      if (excess > 0) continue;
      status.holdsEndAt = expiresAt;
      break;
    }
  }
}
