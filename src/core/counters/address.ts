import { type Definition, storedName } from "../limits/definition.ts";
import type { LimitType } from "../limits/rule.ts";

/** Says which of an object's counters is meant. The object itself stands for the account, address, team or platform. */
export interface Address {
  /** The name that the limit is stored under. */
  limit: string;
  /** Each kind of arithmetic and each unit has its own counter, so no change of a limit can wipe or mix up usage. */
  type: LimitType;
  unit?: string;
  /** Which count, if the limit has several in one object. It is a key's id, a value's hash, or both. */
  value?: string;
}

export type Addressed = Pick<Definition, "name" | "storedAs" | "type" | "unit"> & Partial<Pick<Definition, "per">>;

/** No key's id has this. */
const BEFORE_HASH = "\n";

/** The counter that a limit has for a caller with this key, and under `by` for the value with this hash. */
export function addressOf(limit: Addressed, key?: string, hash?: string): Address {
  const ofKey = limit.per === "key" ? key : undefined;
  const value = hash === undefined ? ofKey : (ofKey ?? "") + BEFORE_HASH + hash;
  return { limit: storedName(limit), type: limit.type, unit: limit.unit, value };
}

/** Whether an address's `value` is of a limit with `by`. Such a count has no history. */
export const isByValue = (value: string | undefined): value is string => value?.includes(BEFORE_HASH) === true;
