import type { Caller } from "../core/protocol/commands.ts";
import { ID_RULE, isId } from "../identity/ids.ts";

/** Who is calling. `key` is an id for limits per key, never the secret itself. */
export interface AccountIdentity {
  id: string;
  plan?: string;
  key?: string;
  team?: string;
}

/** Reads a caller that an app gave. Undefined if it has no id. `origin` tells a `TypeError` where it came from. */
export function callerOf(given: string | AccountIdentity | undefined | null, origin: string): Caller | undefined {
  const { id, plan, key, team }: Partial<AccountIdentity> = typeof given === "object" ? (given ?? {}) : { id: given };
  if (id === undefined || id === null || id === "") return undefined;
  const caller = { account: id, plan: plan ?? undefined, key: key ?? undefined, team: team ?? undefined };
  for (const field of ["account", "plan", "key", "team"] as const) {
    if (caller[field] !== undefined && !isId(caller[field]))
      throw new TypeError(`The ${field} ${origin} must be ${ID_RULE}`);
  }
  return caller;
}
