import { costsMoney, type Definition, isShared } from "../limits/definition.ts";
import { KINDS } from "../limits/kinds.ts";
import type { Admit, Command } from "../protocol/commands.ts";
import { has } from "../protocol/traits.ts";

/**
 * Whether a command gives an account something worth keeping. Until one does, the account is transient: it keeps no
 * history, and its object deletes itself once nothing counts.
 */
export function makesLasting(command: Command): boolean {
  const { limits, caller, hold } = command as Partial<Admit>;
  // Only the gateway's policies have versions.
  if (limits?.version || caller?.token || hold || has(command, "makesLasting")) return true;
  return (command.op === "admit" || command.op === "lease") && command.limits.definitions.some(isWorthKeeping);
}

/** A team or the platform keeps the totals of each account that has borrowed from it, so those accounts stay too. */
function isWorthKeeping(definition: Definition): boolean {
  const { type, per, keepsHistory } = definition;
  return keepsHistory || KINDS[type].family === "billed" || costsMoney(definition) || isShared(per);
}
