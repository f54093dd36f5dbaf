import type { Admit, Progress, Update } from "../ledger/commands.ts";
import type { Admitted } from "../ledger/decision.ts";
import { awaitsStatus, type Cost, followsCost } from "../limits/definition.ts";
import type { LimiterClient, Sent } from "./client.ts";

/** So that one lost renewal does not free a slot. */
const RENEWALS_PER_TTL = 3;

/** Something learnt about an admitted request. What is left out stays as it was. */
export interface RequestUpdate {
  cost?: Cost;
  uncounted?: string[];
  hold?: Progress["hold"];
  ended?: boolean;
}

/** One object's admission of a request, followed to its end. It calls the object only when that changes something. */
export class OpenRequest {
  readonly #client: LimiterClient;
  readonly #object: string;
  readonly #admission: Admit;
  readonly #at: number;
  readonly #timeoutMs: number;
  #progress: Progress;
  #step = 0;
  #repricing: Promise<Sent> | undefined;
  #hasSlot = false;
  #renewal: ReturnType<typeof setInterval> | undefined;

  constructor(client: LimiterClient, object: string, admission: Admit, { at, limits }: Admitted, timeoutMs: number) {
    this.#client = client;
    this.#object = object;
    this.#admission = admission;
    this.#at = at;
    this.#timeoutMs = timeoutMs;
    this.#progress = {
      cost: admission.cost,
      uncounted: limits.filter((limit) => limit.uncounted).map(({ name }) => name),
    };
    // With a hold, capacity lasts as long as the hold does.
    const ttls = admission.limits.definitions.flatMap(({ type, ttlMs }) =>
      admission.hold && type === "capacity" ? [] : (ttlMs ?? []),
    );
    if (ttls.length === 0) return;
    this.#hasSlot = true;
    let failures = 0;
    const renew = async (): Promise<void> => {
      const { outcome } = await client.ask(object, { op: "renew", id: admission.id }, timeoutMs);
      failures = outcome === "done" ? 0 : failures + 1;
      // The slot is gone by then. A request out of subrequests would go on failing the batches that it leads.
      if (failures > RENEWALS_PER_TTL) clearInterval(this.#renewal);
    };
    this.#renewal = setInterval(renew, Math.min(...ttls) / RENEWALS_PER_TTL);
  }

  get hasSlot(): boolean {
    return this.#hasSlot;
  }

  /** Never rejects. */
  async report(news: RequestUpdate): Promise<void> {
    const admission = this.#admission;
    const before = this.#progress;
    const { definitions } = admission.limits;
    const uncounted =
      news.uncounted?.filter(
        (name) => !before.uncounted.includes(name) && definitions.some((limit) => limit.name === name),
      ) ?? [];
    const after: Progress = {
      cost: { ...before.cost, ...news.cost },
      uncounted: before.uncounted.concat(uncounted),
      hasStatus: before.hasStatus || (news.uncounted && definitions.some(awaitsStatus)) || undefined,
      hold: admission.hold && (news.hold ?? before.hold),
      ended: before.ended || (news.ended && this.hasSlot) || undefined,
    };
    if (after.ended) {
      clearInterval(this.#renewal);
      this.#hasSlot = false;
    }
    const repriced = definitions.some(
      (limit) => followsCost(limit) && after.cost[limit.unit] !== before.cost[limit.unit],
    );
    const moved = after.hold !== before.hold || after.ended !== before.ended || after.hasStatus !== before.hasStatus;
    if (!repriced && uncounted.length === 0 && !moved) return;
    this.#progress = after;
    const update: Update = { op: "update", admission, at: this.#at, step: ++this.#step, before, after };
    // New costs must arrive in order: a refund ahead of the charge that it undoes would stop at zero.
    const earlier = repriced ? this.#repricing : undefined;
    const told = this.#client.sendWithRetry(this.#object, update, this.#timeoutMs, earlier);
    if (repriced) this.#repricing = told;
    await told;
  }
}
