import { Ledger } from "../ledger/ledger.ts";
import { MemoryStore } from "../ledger/memory-store.ts";
import type { Scratch } from "../ledger/requests/requests.ts";
import { NEVER } from "../limits/rule.ts";
import type { Names } from "./series.ts";
import type { Traffic } from "./traffic.ts";

/** After this long an object may lose its memory, and no answer changes. */
const IDLE_MS = 10_000;
const MAX_AWAKE = 1000;
/** A replayed request ends as it begins, so only the last one's record can be asked for. */
const NO_RECORDS: Scratch = { get: () => undefined, set: () => {}, takesAll: true };

/** The ledgers of all accounts, addresses or teams. Each is in memory only while it is needed. */
export class LedgerPool {
  readonly scopes: Names;
  readonly #traffic: Traffic;
  readonly #awake = new Map<number, { ledger: Ledger; store: MemoryStore }>();
  readonly #asleep = new Map<number, MemoryStore>();
  /** For each request, when its scope has the next. */
  readonly #nextAt: Float64Array;
  /** A ledger that knows when it is as good as new can be dropped then. That leaves out its keys' counters. */
  readonly #forgettable: boolean;

  constructor(scopes: Names, traffic: Traffic, requests: Uint32Array, countsKeys: boolean) {
    this.#forgettable = !countsKeys;
    this.scopes = scopes;
    this.#traffic = traffic;
    this.#nextAt = new Float64Array(requests.length);
    const following = new Float64Array(scopes.names.length).fill(NEVER);
    for (const request of requests.toReversed()) {
      this.#nextAt[request] = following[scopes.at(request)] as number;
      following[scopes.at(request)] = traffic.times.at(request);
    }
  }

  /** The request's ledger, at the request's time. */
  open(request: number): Ledger {
    const scope = this.scopes.at(request);
    let object = this.#awake.get(scope);
    if (!object) {
      const store = this.#asleep.get(scope) ?? new MemoryStore();
      object = { ledger: new Ledger(store, { name: "", nonce: "", scratch: NO_RECORDS }), store };
      this.#awake.set(scope, object);
    }
    object.ledger.advance(this.#traffic.times.at(request));
    return object.ledger;
  }

  /** Call it after every request, whether or not its ledger was opened. */
  close(request: number): void {
    const scope = this.scopes.at(request);
    const nextAt = this.#nextAt[request] as number;
    const object = this.#awake.get(scope);
    const idle = this.#awake.size > MAX_AWAKE && nextAt - this.#traffic.times.at(request) >= IDLE_MS;
    if (nextAt === NEVER || (idle && this.#forgettable && object && object.ledger.forgettableAt() <= nextAt)) {
      this.#awake.delete(scope);
      this.#asleep.delete(scope);
    } else if (idle && object) {
      object.store.write(object.ledger.save());
      this.#awake.delete(scope);
      this.#asleep.set(scope, object.store);
    }
  }
}
