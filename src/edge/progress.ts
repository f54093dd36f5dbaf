import { awaitsStatus, type Cost, followsCost, takesSlot } from "../core/limits/definition.ts";
import type { Admit, Progress } from "../core/protocol/commands.ts";
import type { Admitted } from "../core/protocol/decision.ts";

/** Something learnt about an admitted request. What is left out stays as it was. */
export interface RequestUpdate {
  cost?: Cost;
  use?: Progress["use"];
  /** The units whose cost the origin or the handler named itself. */
  declared?: string[];
  /** The limits that do not count the request. Giving it, even empty, says that the request's status is known. */
  uncounted?: string[];
  /** Whether the cost is a guess, since the origin did not report it. */
  estimated?: boolean;
  hold?: Progress["hold"];
  ended?: boolean;
}

/** A request's progress at the moment of its admission. */
export function firstProgress(
  { cost }: Pick<Admit, "cost">,
  { limits, mark }: Pick<Admitted, "limits" | "mark">,
): Progress {
  return { cost: mark?.cost ?? cost, uncounted: limits.filter((limit) => limit.uncounted).map(({ name }) => name) };
}

/** A request's progress once `learnt` is known, or undefined if its object has no need to hear of it. */
export function nextProgress(
  { limits: { definitions }, hold, awaitsCost }: Pick<Admit, "limits" | "hold" | "awaitsCost">,
  before: Progress,
  learnt: RequestUpdate,
): Progress | undefined {
  const added = (names: string[] = [], known: string[] = []): string[] => names.filter((name) => !known.includes(name));
  const uncounted = added(learnt.uncounted, before.uncounted).filter((name) =>
    definitions.some((limit) => limit.name === name),
  );
  const declared = added(learnt.declared, before.declared);
  const hasHold = hold !== undefined;
  const after: Progress = {
    cost: { ...before.cost, ...learnt.cost },
    use: learnt.use ?? before.use,
    declared: declared.length > 0 ? [...(before.declared ?? []), ...declared] : before.declared,
    estimated: (learnt.estimated ?? before.estimated) || undefined,
    uncounted: before.uncounted.concat(uncounted),
    hasStatus: before.hasStatus || (learnt.uncounted && definitions.some(awaitsStatus)) || undefined,
    hasCost: before.hasCost || (awaitsCost && (learnt.ended || learnt.estimated !== undefined)) || undefined,
    hold: hold && (learnt.hold ?? before.hold),
    ended: before.ended || (learnt.ended && definitions.some((limit) => takesSlot(limit, hasHold))) || undefined,
  };
  const matters =
    uncounted.length > 0 ||
    after.ended !== before.ended ||
    after.estimated !== before.estimated ||
    after.hasStatus !== before.hasStatus ||
    after.hasCost !== before.hasCost ||
    after.hold?.open !== before.hold?.open ||
    after.hold?.id !== before.hold?.id ||
    // Only a request with a hold can be refunded as a retry, and that refund spares a declared cost.
    (hasHold && declared.length > 0) ||
    definitions.some((limit) => followsCost(limit) && after.cost[limit.unit] !== before.cost[limit.unit]);
  return matters ? after : undefined;
}
