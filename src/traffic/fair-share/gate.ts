import { storedName } from "../../core/limits/definition.ts";
import type { Share } from "../../policy/policy.ts";
import type { Flow, ShareReport } from "../report.ts";
import { Sample } from "../sample.ts";
import { chanceUnder, type Division, NO_KEY, type Shares } from "./division.ts";

/** A call that has not been answered is still followed, to see it become slow, only while there are no more than this. */
const MAX_WAITING = 10_000;
const SIGNS_OF_OVERLOAD = [429, 502, 503, 504];
const SCALED = ["passed", "refused", "shed", "served", "judged", "failed", "slow"] as const;

export type ShareTerms = Pick<Share, "name" | "storedAs" | "limit" | "windowMs" | "slowMs">;

export const perSecondOf = ({ limit, windowMs }: Pick<Share, "limit" | "windowMs">): number =>
  (limit * 1000) / windowMs;

/** One call's part in one fair share. It has an account, or else an address. */
export interface Claim {
  account?: string;
  address?: string;
  amount: number;
  weight: number | undefined;
}

/** One isolate's side of a fair share: it sheds calls by the last shares, and counts for the next report. */
export class Gate {
  terms: ShareTerms;
  /** That of the policy that the terms are from. */
  version = 0;
  readonly #random: () => number;
  readonly #flows: Sample<Flow>;
  /** The calls that the origin has, and that are not slow yet, with when each was sent. Oldest first. */
  readonly #waiting = new Map<Claim, number>();
  #shares: (Record<keyof Shares, Map<string, number>> & { cuts: Record<keyof Shares, Division["cut"]> }) | undefined;

  constructor(terms: ShareTerms, random: () => number) {
    this.terms = terms;
    this.#random = random;
    this.#flows = new Sample<Flow>({ create: newFlow, sizeOf, scale }, random);
  }

  set shares(shares: Shares | undefined) {
    this.#shares = shares && {
      accounts: new Map(shares.accounts.chances),
      addresses: new Map(shares.addresses.chances),
      cuts: { accounts: shares.accounts.cut, addresses: shares.addresses.cut },
    };
  }

  /** Whether there is too little room for all, so that weights matter. */
  get isTight(): boolean {
    return this.#shares !== undefined;
  }

  /** The least weight with which this call is admitted: 0 if any will do, and infinite if none will. */
  draw({ account, address, amount }: Claim): number {
    const shares = this.#shares;
    if (!shares || amount === 0) return 0;
    const chance =
      account === undefined
        ? (shares.addresses.get(address as string) ?? 1) * chanceUnder(shares.cuts.addresses, 1)
        : (shares.accounts.get(account) ?? 1);
    if (this.#random() >= chance) return Infinity;
    const cut = shares.cuts.accounts;
    if (!cut) return 0;
    return this.#random() < cut.chance ? cut.weight : cut.weight + Number.EPSILON * cut.weight;
  }

  /** Counts what became of a call. */
  count(claim: Claim, outcome: "passed" | "refused" | "shed"): void {
    const flow = this.#flowOf(claim);
    flow.calls++;
    flow[outcome] += claim.amount;
    flow.weight = claim.weight ?? flow.weight;
  }

  send(claim: Claim, now: number): void {
    if (this.terms.slowMs !== undefined && this.#waiting.size < MAX_WAITING) this.#waiting.set(claim, now);
  }

  /** With no status, the client left first, which says nothing of the origin. */
  answer(claim: Claim, status: number | undefined, now: number): void {
    this.#noteSlow(now);
    const isJudged = this.terms.slowMs !== undefined && !this.#waiting.delete(claim);
    if (status === undefined) return;
    const flow = this.#flowOf(claim);
    const hasFailed = SIGNS_OF_OVERLOAD.includes(status);
    if (!hasFailed) flow.served += claim.amount;
    if (isJudged) return;
    flow.judged++;
    if (hasFailed) flow.failed++;
  }

  /** Undefined if nothing has happened since the last. */
  report(now: number): ShareReport | undefined {
    this.#noteSlow(now);
    const { limit, windowMs } = this.terms;
    const flows = this.#flows.take();
    return flows.length > 0
      ? { name: storedName(this.terms), version: this.version, limit, windowMs, flows }
      : undefined;
  }

  /** A call is slow from when its time is up, since an origin that hangs never answers. */
  #noteSlow(now: number): void {
    for (const [claim, sentAt] of this.#waiting) {
      if (now - sentAt <= (this.terms.slowMs ?? 0)) return;
      this.#waiting.delete(claim);
      const flow = this.#flowOf(claim);
      flow.judged++;
      flow.slow++;
    }
  }

  #flowOf({ account, address }: Claim): Flow {
    // No account's id has a control character.
    return this.#flows.of(account ?? `\n${address ?? NO_KEY}`);
  }
}

function newFlow(key: string): Flow {
  const who = key.startsWith("\n") ? ({ name: key.slice(1), isAddress: true } as const) : { name: key };
  return { ...who, calls: 0, passed: 0, refused: 0, shed: 0, served: 0, judged: 0, failed: 0, slow: 0 };
}

/** A flow of calls that cost nothing may still have signs. */
const sizeOf = ({ passed, refused, shed, served, judged }: Flow): number => passed + refused + shed || served || judged;

function scale(flow: Flow, factor: number): void {
  for (const field of SCALED) flow[field] *= factor;
}
