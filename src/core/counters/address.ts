import { type Definition, storedName } from "../limits/definition.ts";
import type { LimitType } from "../limits/rule.ts";

/** Says which of an object's counters is meant. The object itself stands for the account, address, team or platform. */
export interface Address {
  /** The name that the limit is stored under. */
  limit: string;
  /** Each kind of arithmetic and each unit has its own counter, so no change of a limit can wipe or mix up usage. */
  type: LimitType;
  unit?: string;
  /** Which count, if the limit has several in one object. For a limit per key, it is the key's id. */
  value?: string;
}

export type Addressed = Pick<Definition, "name" | "storedAs" | "type" | "unit"> & Partial<Pick<Definition, "per">>;

/** The counter that a limit has for a caller with this key. */
export function addressOf(limit: Addressed, key?: string): Address {
  return { limit: storedName(limit), type: limit.type, unit: limit.unit, value: limit.per === "key" ? key : undefined };
}
