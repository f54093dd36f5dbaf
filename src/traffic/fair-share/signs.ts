import type { Flow } from "../report.ts";

/** Signs fade over about this long. */
const MEMORY_MS = 1000;
/** An account is in trouble if more than this part of its calls fail, or more than this part come late. */
const FAILING = 0.1;
const SLOW = 0.5;
/** One or two bad calls may be chance. */
const LEAST_BAD_CALLS = 3;
/** An account is still heard for this long after its last call. */
const HEARD_MS = 10_000;
const MAX_ACCOUNTS = 2000;

type Calls = Pick<Flow, "judged" | "failed" | "slow">;

/**
 * Tells from the origin's answers whether it is overloaded. It is if most accounts are in trouble, so none can shrink
 * the others' shares by its own failing or slow calls.
 */
export class Signs {
  readonly #accounts = new Map<string, Calls & { heardAt: number }>();
  #now = 0;

  get isOverloaded(): boolean {
    return this.#isOver("failed", FAILING) || this.#isOver("slow", SLOW);
  }

  /** With no other to compare it with, one account's bad calls may be the origin's fault or its own. */
  get hasOneVoice(): boolean {
    return this.#accounts.size === 1;
  }

  add(account: string, { judged, failed, slow }: Calls, now: number): void {
    const known = this.#accounts.get(account);
    if (judged === 0 || (!known && this.#accounts.size >= MAX_ACCOUNTS)) return;
    this.#accounts.set(account, {
      judged: judged + (known?.judged ?? 0),
      failed: failed + (known?.failed ?? 0),
      slow: slow + (known?.slow ?? 0),
      heardAt: now,
    });
  }

  advance(now: number): void {
    const fade = Math.exp(-Math.max(0, now - this.#now) / MEMORY_MS);
    const heardMs = this.#accounts.size > MAX_ACCOUNTS / 2 ? MEMORY_MS : HEARD_MS;
    this.#now = now;
    for (const [account, calls] of this.#accounts) {
      if (now - calls.heardAt > heardMs) this.#accounts.delete(account);
      for (const field of ["judged", "failed", "slow"] as const) calls[field] *= fade;
    }
  }

  #isOver(sign: "failed" | "slow", part: number): boolean {
    const all = [...this.#accounts.values()].filter(({ judged }) => judged > 0);
    const worst = all.length > 1 ? all.reduce((a, b) => (b[sign] > a[sign] ? b : a)) : undefined;
    let [votes, against, badCalls] = [0, 0, 0];
    for (const calls of all) {
      badCalls += calls[sign];
      // The worst has no vote, since it could outweigh any number of accounts that have been quiet for a moment.
      const vote = calls === worst ? 0 : Math.min(1, calls.judged);
      votes += vote;
      if (calls[sign] > part * calls.judged) against += vote;
    }
    return badCalls >= LEAST_BAD_CALLS && against > votes / 2;
  }
}
