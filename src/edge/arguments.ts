import type { Cost } from "../core/limits/definition.ts";
import { MAX_AMOUNT } from "../core/limits/rule.ts";
import type { Caller } from "../core/protocol/commands.ts";
import { hashOf } from "../identity/credential.ts";
import { ID_RULE, isId } from "../identity/ids.ts";
import { isPlain } from "../policy/containers.ts";
import type { Limit } from "../policy/policy.ts";
import type { CallNumbers } from "./own-numbers.ts";

/** Who is calling. `key` is an id for limits per key, never the secret itself. */
export interface AccountIdentity<Name extends string = string> {
  id: string;
  plan?: string;
  key?: string;
  team?: string;
  /** This caller's own numbers, by the limit's name. */
  limits?: { readonly [Key in Name]?: CallNumbers };
}

const FIELDS = ["id", "plan", "key", "team", "limits", "scopes"];

const isOddText = (text: unknown): text is string => typeof text === "string" && text !== "" && !isId(text);

/** Whether the account or the key is text that cannot be an id. */
export function needsHash(given: string | AccountIdentity): boolean {
  return typeof given === "string" ? isOddText(given) : isOddText(given?.id) || isOddText(given?.key);
}

/** The caller with the SHA-256 of such text in its place. */
export async function withHashes(given: string | AccountIdentity): Promise<AccountIdentity> {
  const caller = typeof given === "string" ? { id: given } : { ...given };
  if (isOddText(caller.id)) caller.id = await hashOf(caller.id);
  if (isOddText(caller.key)) caller.key = await hashOf(caller.key);
  return caller;
}

/** Reads a caller that an app gave. Undefined if it has no id. `origin` tells a `TypeError` where it came from. */
export function callerOf(given: string | AccountIdentity | undefined | null, origin: string): Caller | undefined {
  const { id, plan, key, team }: Partial<AccountIdentity> = typeof given === "object" ? (given ?? {}) : { id: given };
  const unknown = typeof given === "object" && Object.keys(given ?? {}).find((field) => !FIELDS.includes(field));
  if (unknown) {
    const instead = /^(limit|window|burst)$/.test(unknown)
      ? `limits: { <name>: { ${unknown} } }`
      : `only ${FIELDS.join(", ")}`;
    throw new TypeError(`A caller has no field "${unknown}". Write ${instead}`);
  }
  if (id === undefined || id === null || id === "") return undefined;
  const caller = { account: id, plan: plan ?? undefined, key: key ?? undefined, team: team ?? undefined };
  for (const field of ["account", "plan", "key", "team"] as const) {
    if (caller[field] !== undefined && !isId(caller[field]))
      throw new TypeError(`The ${field} ${origin} must be ${ID_RULE}`);
  }
  return caller;
}

/**
 * Throws unless a cost that an app gave has whole amounts, in units that `limits` count. `whose` names those limits.
 */
export function checkCost(cost: Cost, limits: Limit[], whose: string): void {
  if (!isPlain(cost)) throw new TypeError("A cost must be an object of amounts by unit, such as { credits: 3 }");
  for (const [unit, amount] of Object.entries(cost)) {
    if (!Number.isInteger(amount) || amount < 0 || amount > MAX_AMOUNT)
      throw new RangeError(`The cost in ${unit} must be a whole number from 0 to ${MAX_AMOUNT}, not ${String(amount)}`);
    if (!limits.some(({ definition }) => definition.unit === unit))
      throw new RangeError(`No limit of ${whose} counts ${unit}`);
  }
}
