import { isShared } from "../core/limits/definition.ts";
import { isRate } from "../core/limits/kinds.ts";
import type { Connection } from "../edge/connection.ts";
import type { Target } from "./call.ts";

/** Sets the caller's usage of these limits to 0. Rejects unless the object says that it has. */
export async function reset(
  { client }: Connection,
  { object, limits, caller }: Target,
  timeoutMs: number,
): Promise<void> {
  const used: Record<string, number> = {};
  for (const { name, type, per, period } of limits.definitions) {
    if (isShared(per) || !(isRate(type) || period))
      throw new TypeError(`"${name}" cannot be reset: only a caller's own rate limit, quota or spend limit can`);
    used[name] = 0;
  }
  // One command resets either a key's limits or the object's own.
  for (const key of new Set(limits.definitions.map(({ per }) => (per === "key" ? caller?.key : undefined)))) {
    const result = await client.ask(object, { op: "reset", limits, used, key }, timeoutMs);
    if (result.outcome !== "done") throw new Error(`The reset was not confirmed: ${result.cause}`);
  }
}
