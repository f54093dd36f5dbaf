import { type Cost, costsMoney } from "../core/limits/definition.ts";
import type { Decision } from "../core/protocol/decision.ts";
import type { Connection } from "../edge/connection.ts";
import { LimitedRequest } from "../edge/limited-request.ts";
import { NewAddresses, TOO_MANY_ADDRESSES } from "../edge/new-addresses.ts";
import type { RequestUpdate } from "../edge/progress.ts";
import { type Refusal, refusalOf } from "../edge/refusal.ts";
import { placesOf, tryAdmission, waitForRoom } from "../edge/waiting.ts";
import { WaitingRoom } from "../edge/waiting-room.ts";
import type { Policy } from "../policy/policy.ts";
import type { Call } from "./call.ts";

export type Verb = "limit" | "check" | "reserve";

/** One call of `limit`, `check` or `reserve`. */
export class DirectRequest extends LimitedRequest {
  readonly #verb: Verb;
  readonly #call: Call;

  constructor(connection: Connection, policy: Policy, verb: Verb, call: Call) {
    super(connection, policy);
    this.#verb = verb;
    this.#call = call;
    this.route = call.route;
    this.caller = call.caller;
    this.quiet = verb === "check";
    this.cancellable = verb === "reserve" || call.signal !== undefined;
  }

  protected override isEstimate(): boolean {
    return this.#verb === "reserve";
  }

  /** Resolves to the refusal, if there is one. */
  async decide(): Promise<Refusal | undefined> {
    const { address, signal, limits } = this.#call;
    signal?.throwIfAborted();
    const rationed = address !== undefined && !(await this.connection.recent(NewAddresses).mayCount(address));
    if (rationed && limits.definitions.every(({ shadow }) => shadow)) return undefined;
    const denial = this.judge(rationed ? TOO_MANY_ADDRESSES : await this.#decision());
    return denial && this.refuse(denial) ? refusalOf(denial, this.requestId, this.limits) : undefined;
  }

  /** Ends the request at this cost. Units that are left out keep their estimate. */
  settle(cost: Cost): Promise<void> {
    return this.#end({ cost, uncounted: [] });
  }

  /** Ends a job that the app never settled. In money, that is a bill by estimate. */
  abandon(): Promise<void> {
    const { cost, limits } = this.#call;
    const estimated = this.isOpen && limits.definitions.some((limit) => costsMoney(limit) && Boolean(cost[limit.unit]));
    if (estimated) this.log({ event: "billed_by_estimate", cost });
    return this.#end({ uncounted: [], estimated });
  }

  /** Ends the request, and gives back all that it took. */
  async cancel(): Promise<void> {
    await this.#end({ uncounted: this.#call.limits.definitions.map(({ name }) => name) });
  }

  #end(update: RequestUpdate): Promise<void> {
    return this.report({ ...update, ended: true }).then(() => {
      if (this.#verb === "reserve") WaitingRoom.of(this.connection).roomFreed(placesOf(this.#call));
    });
  }

  async #decision(): Promise<Decision> {
    const call = this.#call;
    // A policy in shadow must change nothing, so it delays nothing.
    if (call.waitMs === 0 || this.policy.shadow) return this.#attempt(false);
    return waitForRoom(this, call, call, () => this.#attempt(true));
  }

  #attempt(waiting: boolean): Promise<Decision> {
    // If the caller's client leaves now, a slot that was just taken must still be given back.
    return this.keepAlive(() => this.#tryOnce(waiting), this.connection.waitUntil);
  }

  async #tryOnce(waiting: boolean): Promise<Decision> {
    const call = this.#call;
    const { signal } = call;
    const decision = await (this.#verb === "check"
      ? this.check(call)
      : waiting
        ? tryAdmission(this, call)
        : this.admit(call));
    if (signal?.aborted) {
      await this.cancel();
      throw signal.reason;
    }
    if (this.#verb === "limit" && this.isOpen) await this.settle({});
    return decision;
  }
}
