import { Ledger } from "../../core/ledger/ledger.ts";
import { NEVER, type Per } from "../../core/limits/rule.ts";
import { objectName } from "../../core/protocol/commands.ts";
import type { RequestRecord } from "../../core/requests/record.ts";
import type { Scratch } from "../../core/requests/requests.ts";
import { MemoryStore } from "../../core/store/memory-store.ts";
import type { Names } from "./series.ts";
import type { Traffic } from "./traffic.ts";

/** With more than `MAX_AWAKE` ledgers in memory, one is unloaded if its next request is at least this far off. */
const IDLE_MS = 10_000;
const MAX_AWAKE = 1000;

/** Keeps only the latest request's record. A replayed request ends before the next begins, so no other is needed. */
class LatestRecord implements Scratch {
  readonly takesAll = true;
  #record: RequestRecord | undefined;

  get(id: string): RequestRecord | undefined {
    return this.#record?.id === id ? this.#record : undefined;
  }

  set(_id: string, record: RequestRecord): void {
    this.#record = record;
  }
}

/** The ledgers of all accounts, addresses, teams or values. Each is in memory only while it is needed. */
export class LedgerPool {
  readonly per: Per;
  readonly scopes: Names;
  readonly #scratch = new LatestRecord();
  readonly #traffic: Traffic;
  readonly #awake = new Map<number, { ledger: Ledger; store: MemoryStore }>();
  readonly #asleep = new Map<number, MemoryStore>();
  /** For each request, the time of the next request to the same ledger, or `NEVER`. */
  readonly #nextAt: Float64Array;
  /** Whether a ledger may be dropped at its `forgettableAt`. That time ignores the counters of keys and values that are not saved yet. */
  readonly #forgettable: boolean;

  constructor(per: Per, scopes: Names, traffic: Traffic, requests: Uint32Array, hasInnerCounts: boolean) {
    this.per = per;
    this.#forgettable = !hasInnerCounts;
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
      const name = objectName(this.per, this.scopes.nameAt(request));
      object = { ledger: new Ledger(store, { name, nonce: "", isForgettable: true, scratch: this.#scratch }), store };
      this.#awake.set(scope, object);
    }
    object.ledger.advance(this.#traffic.times.at(request));
    return object.ledger;
  }

  /** Drops or unloads the request's ledger if it is not needed soon. Call it after every request, opened or not. */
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
