import { type Cost, textOf } from "../core/limits/definition.ts";
import { NEVER } from "../core/limits/rule.ts";
import type { Admit } from "../core/protocol/commands.ts";
import type { Refused } from "../core/protocol/decision.ts";
import { RecentMap } from "../runtime/recent-map.ts";

/** A change that another isolate makes, such as a new plan, may go unseen for this long. */
const LONGEST_MS = 1000;
const MAX_CALLERS = 2000;

interface Kept {
  command: Admit;
  refusal: Refused;
  receivedAt: number;
  until: number;
}

const idOf = (object: string, { caller, limits, values }: Admit): string =>
  `${object}\n${caller?.key}\n${limits.route}\n${values && Object.values(values)}`;

function sameCost(a: Cost, b: Cost): boolean {
  for (const unit in a) if (a[unit] !== b[unit]) return false;
  for (const unit in b) if (a[unit] !== b[unit]) return false;
  return true;
}

/** Refusals that an isolate can repeat by itself, since the object could only say the same. */
export class CertainRefusals {
  readonly #kept = new RecentMap<string, Kept>(MAX_CALLERS);
  #lastUntil = 0;
  /** Goes up with each `forget`. A command notes it when it is sent, and passes it to `keep`. */
  generation = 0;

  /**
   * Drops every refusal, and any that is still on its way. Changes are rare, and a refusal costs one trip to get back.
   */
  forget(): void {
    this.generation++;
    this.#kept.clear();
  }

  /**
   * A refusal is repeated for a time counted from `sentAt`, and its wait is counted from now. Since the
   * object decided between the two, it is never repeated too long and its wait is never too short.
   */
  keep(object: string, command: Admit, refusal: Refused, sentAt: number, generation: number): void {
    if (refusal.certainMs === undefined || generation !== this.generation) return;
    const until = sentAt + Math.min(LONGEST_MS, refusal.certainMs);
    this.#lastUntil = Math.max(this.#lastUntil, until);
    this.#kept.set(idOf(object, command), { command, refusal, receivedAt: Date.now(), until });
  }

  find(object: string, command: Admit, now: number): Refused | undefined {
    const kept = now < this.#lastUntil ? this.#kept.get(idOf(object, command)) : undefined;
    if (!kept || now >= kept.until || now < kept.receivedAt) return undefined;
    const { limits, cost, amounts, caller } = kept.command;
    const sameCaller = caller?.sha256 === command.caller?.sha256 && caller?.plan === command.caller?.plan;
    const sameLimits = textOf(limits) === textOf(command.limits);
    if (!sameCaller || !sameLimits || !sameCost(cost, command.cost) || amounts || command.amounts) return undefined;
    const { refusal, receivedAt } = kept;
    const aged = (ms: number): number => (ms === NEVER ? ms : Math.max(0, ms - (now - receivedAt)));
    return {
      ...refusal,
      waitMs: aged(refusal.waitMs),
      limits: refusal.limits.map((limit) => ({ ...limit, resetMs: limit.resetMs && aged(limit.resetMs) })),
    };
  }
}
