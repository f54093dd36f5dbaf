import QuickLRU from "quick-lru";
import type { Admit } from "../ledger/commands.ts";
import type { Refused } from "../ledger/decision.ts";
import { NEVER } from "../limits/rule.ts";

/** A change of plan or policy may go unseen for this long. */
const LONGEST_MS = 1000;
const MAX_CALLERS = 2000;

interface Kept {
  command: Admit;
  refusal: Refused;
  receivedAt: number;
  until: number;
}

const idOf = (object: string, { caller, limits }: Admit): string => `${object}\n${caller?.key}\n${limits.route}`;

/** Refusals that an isolate can repeat by itself, since the object could only say the same. */
export class CertainRefusals {
  readonly #kept = new QuickLRU<string, Kept>({ maxSize: MAX_CALLERS });
  #lastUntil = 0;

  /** Certainty is counted from the sending and the wait from the answer, so both err on the safe side. */
  keep(object: string, command: Admit, refusal: Refused, sentAt: number): void {
    if (refusal.certainMs === undefined) return;
    const until = sentAt + Math.min(LONGEST_MS, refusal.certainMs);
    this.#lastUntil = Math.max(this.#lastUntil, until);
    this.#kept.set(idOf(object, command), { command, refusal, receivedAt: Date.now(), until });
  }

  find(object: string, command: Admit): Refused | undefined {
    const now = Date.now();
    const kept = now < this.#lastUntil ? this.#kept.get(idOf(object, command)) : undefined;
    if (!kept || now >= kept.until || now < kept.receivedAt) return undefined;
    const { limits, cost, caller } = kept.command;
    const sameCaller = caller?.sha256 === command.caller?.sha256 && caller?.plan === command.caller?.plan;
    // Only a route's fixed cost is the same object from one request to the next.
    if (limits !== command.limits || cost !== command.cost || !sameCaller) return undefined;
    const { refusal, receivedAt } = kept;
    const aged = (ms: number): number => (ms === NEVER ? ms : Math.max(0, ms - (now - receivedAt)));
    return {
      ...refusal,
      waitMs: aged(refusal.waitMs),
      limits: refusal.limits.map((limit) => ({ ...limit, resetMs: limit.resetMs && aged(limit.resetMs) })),
    };
  }
}
