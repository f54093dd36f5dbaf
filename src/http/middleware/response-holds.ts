import type { Cost } from "../../core/limits/definition.ts";
import { objectName } from "../../core/protocol/commands.ts";
import type { RequestUpdate } from "../../edge/progress.ts";
import { holdValues } from "../../policy/policy.ts";
import type { Condition, Value } from "../../policy/schema.ts";
import { type PricedRequest, readId } from "../metering/request.ts";
import { holds, readsBody, type Source, Unreadable } from "../metering/values.ts";
import { actualCost, type Ending, holdStaysOpen, succeeded } from "./pricing.ts";
import type { RequestState } from "./request-state.ts";

/** How long a release waits for a hold whose id is still on its way to the object. */
const RELEASE_WAIT_MS = 60_000;

type HoldUpdate = Pick<RequestUpdate, "hold" | "cost">;

/**
 * What a response does to holds: it names the one that its request opened, or releases an earlier one. Each is done
 * once.
 */
export class ResponseHolds {
  readonly #state: RequestState;
  readonly #priced: PricedRequest;
  readonly #source: Source;
  readonly #onFault: (cause: string) => void;
  /** Where the response has the hold's id, until that has been read. */
  #id: Value | undefined;
  /** The release, until it has been sent. */
  #release: PricedRequest["release"];

  constructor(state: RequestState, ending: Ending, source: Source, onFault: (cause: string) => void) {
    this.#state = state;
    this.#priced = state.priced as PricedRequest;
    this.#source = source;
    this.#onFault = onFault;
    if (!succeeded(ending)) return;
    const { route, release } = this.#priced;
    if (route.hold && holdStaysOpen(route, ending)) this.#id = route.hold.id;
    this.#release = release;
  }

  /** Whether an id is still to be read, or a release to be sent. */
  get isPending(): boolean {
    return Boolean(this.#id || this.#release);
  }

  /** The values of the response that are still needed. */
  get values(): Value[] {
    const { hold, release } = this.#priced.route;
    return holdValues({ hold: this.#id && hold, release: this.#release && release });
  }

  /** Gives the update that ends the request's own hold, whatever the response says of it. */
  close(): HoldUpdate {
    this.#id = undefined;
    return { hold: this.#priced.route.hold && { open: false } };
  }

  /** What the response says of the hold: its id, or that no work was begun. Only the first call gives it. */
  takeUpdate(cost: Cost | undefined, cut = false): HoldUpdate {
    const value = this.#id;
    this.#id = undefined;
    if (!value) return {};
    if (this.#meets(this.#priced.route.hold?.when, cut) === false) {
      const nothing = Object.keys({ ...this.#priced.cost, ...cost }).map((unit) => [unit, 0]);
      return { hold: { open: false }, cost: { ...Object.fromEntries(nothing), ...this.#state.declared } };
    }
    const id = this.#tryToRead(() => readId(value, this.#source));
    return id === undefined ? {} : { hold: { open: true, id } };
  }

  async sendRelease(whole = true): Promise<void> {
    const release = this.#release;
    this.#release = undefined;
    if (!release || !this.#meets(this.#priced.route.release?.when, !whole)) return;
    const { account, policy, connection, sinceLeftMs } = this.#state;
    const actual = whole ? actualCost(this.#priced.route.release?.prices ?? [], this.#source, this.#onFault) : {};
    const cost = { ...release.cost, ...actual };
    await connection.client.sendWithRetry(
      objectName("account", account),
      { op: "settle", target: release.target, cost, waitMs: RELEASE_WAIT_MS, release: true },
      policy.limiterTimeoutMs,
      { sinceLeftMs },
    );
  }

  /** Whether the response meets the condition. Undefined if the response cannot tell. */
  #meets(when: Condition | undefined, cut: boolean): boolean | undefined {
    if (!when) return true;
    return this.#tryToRead(() =>
      cut && readsBody(when) && this.#source(when) === undefined ? undefined : holds(when, this.#source),
    );
  }

  #tryToRead<Read>(read: () => Read): Read | undefined {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof Unreadable)) throw error;
      this.#onFault(error.message);
      return undefined;
    }
  }
}
