import { takesSlot } from "../core/limits/definition.ts";
import type { Admit, Naming, Progress, Result, Update } from "../core/protocol/commands.ts";
import type { Admitted } from "../core/protocol/decision.ts";
import { type Clock, systemClock } from "../runtime/time.ts";
import type { SendFailure } from "./batcher.ts";
import type { Lifetime, LimiterClient, Sent } from "./client.ts";
import { firstProgress, nextProgress, type RequestUpdate } from "./progress.ts";

/** Several, so that one lost renewal does not free a slot. */
const RENEWALS_PER_TTL = 3;

interface Options {
  clock?: Clock;
  /** Called with the object's answer to each update. */
  onStored?: (naming: Naming) => void;
  lifetime?: Lifetime;
}

/** A request that one object has admitted. It renews the request's slots, and sends each change that matters. */
export class OpenRequest {
  readonly #client: LimiterClient;
  readonly #object: string;
  readonly #admission: Admit;
  readonly #decision: Admitted;
  readonly #timeoutMs: number;
  readonly #onStored: Options["onStored"];
  readonly #lifetime: Lifetime;
  /** Absent until something is learnt. */
  #progress: Progress | undefined;
  #step = 0;
  /** The tries of all steps so far. */
  #sent: Promise<Sent> | undefined;
  #hasSlot = false;
  #stopRenewing: (() => void) | undefined;

  constructor(
    client: LimiterClient,
    object: string,
    admission: Admit,
    decision: Admitted,
    timeoutMs: number,
    { clock = systemClock, onStored, lifetime = {} }: Options = {},
  ) {
    this.#client = client;
    this.#object = object;
    this.#admission = admission;
    this.#decision = decision;
    this.#timeoutMs = timeoutMs;
    this.#onStored = onStored;
    this.#lifetime = lifetime;
    const slots = admission.limits.definitions.filter((limit) => takesSlot(limit, admission.hold !== undefined));
    if (slots.length === 0) return;
    this.#hasSlot = true;
    this.#keepRenewing(clock, Math.min(...slots.map(({ ttlMs }) => ttlMs as number)) / RENEWALS_PER_TTL);
  }

  get hasSlot(): boolean {
    return this.#hasSlot;
  }

  stopRenewing(): void {
    this.#stopRenewing?.();
  }

  /** Resolves once the change is stored or its first try has failed. It never rejects. */
  async report(learnt: RequestUpdate): Promise<void> {
    const admission = this.#admission;
    const before = this.#progress ?? firstProgress(admission, this.#decision);
    const after = nextProgress(admission, before, learnt);
    if (!after) return;
    this.#progress = after;
    const endsSlot = this.#hasSlot && after.ended === true;
    if (endsSlot) {
      this.#stopRenewing?.();
      this.#hasSlot = false;
    }
    const { at, mark } = this.#decision;
    const update: Update = { op: "update", admission, at, mark, step: ++this.#step, before, after };
    // Steps must arrive in order: a refund ahead of the charge that it undoes would stop at zero. The end of
    // a slot may overtake, since the object has a record of such a request and ignores its older steps.
    const earlier = this.#sent;
    const sent = this.#client.sendWithRetry(this.#object, update, this.#timeoutMs, {
      after: endsSlot ? undefined : earlier,
      onStored: (result) => this.#onStored?.(result as Naming),
      sinceLeftMs: this.#lifetime.sinceLeftMs,
      // The end of a slot is always awaited. Another update may outlast the work that is kept alive.
      isKeptAlive: endsSlot && this.#lifetime.isKeptAlive,
    });
    this.#sent = endsSlot && earlier ? bothSent(earlier, sent) : sent;
    // An update that only confirms the estimate changes no limit, so no answer waits for it.
    if (!admission.awaitsCost || nextProgress({ ...admission, awaitsCost: undefined }, before, learnt)) await sent;
  }

  #keepRenewing(clock: Clock, everyMs: number): void {
    let failures = 0;
    const renew = async (): Promise<void> => {
      this.#stopRenewing = clock.after(everyMs, renew);
      const answer = await this.#client.ask(this.#object, { op: "renew", id: this.#admission.id }, this.#timeoutMs);
      // An answer that is only late may have renewed the slot.
      const { outcome } = (await (answer as SendFailure<Result>).lateAnswer) ?? answer;
      failures = outcome === "done" ? 0 : failures + 1;
      // The slot has expired by now. A request that is out of subrequests would also fail each batch that it sends.
      if (failures > RENEWALS_PER_TTL) this.#stopRenewing?.();
    };
    this.#stopRenewing = clock.after(everyMs, renew);
  }
}

async function bothSent(first: Promise<Sent>, second: Promise<Sent>): Promise<Sent> {
  const pending = (await Promise.all([first, second])).flatMap(({ retries }) => retries ?? []);
  return pending.length > 0 ? { retries: Promise.all(pending).then(() => {}) } : {};
}
