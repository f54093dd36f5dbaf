import { addCost, type Cost, mapCost } from "../core/limits/definition.ts";
import type { Admit, Command, LeaseTerms, Result } from "../core/protocol/commands.ts";
import type { Admitted } from "../core/protocol/decision.ts";
import { RecentMap } from "../runtime/recent-map.ts";
import type { Clock } from "../runtime/time.ts";
import type { SendFailure, WaitUntil } from "./batcher.ts";
import { newRequestId } from "./request-id.ts";

const WINDOW_MS = 1000;
/** With fewer requests than this in a window, a lease would take more calls than it saves. */
const LEAST_REQUESTS = 8;
/** A lease is asked for this many times the last window's traffic, and is renewed when that share of it is left. */
const HEADROOM = 2;
/** A lease must cover this many requests like the last. */
const LEAST_COVERED = 4;
const MAX_CALLERS = 2000;

/** How leases reach their objects. Neither function rejects. */
export interface LeaseTransport {
  ask(object: string, command: Command<"lease">, timeoutMs: number): Promise<Result<"lease"> | SendFailure>;
  giveBack(object: string, command: Command<"return">, timeoutMs: number): Promise<unknown>;
  waitUntil: WaitUntil;
  clock: Clock;
}

/** A lease, from the moment that it is asked for. */
interface Lease {
  object: string;
  used: Cost;
  requests: number;
  isOver: boolean;
  end(): void;
}

type Granted = { lease: Lease; terms: LeaseTerms; askedAt: number; renewAt: number };
type Traffic = { requests: number; cost: Cost };

/** One caller's traffic on one route, in this isolate. */
interface Demand {
  limits: string | undefined;
  windowAt: number;
  recent: Traffic;
  earlier: Traffic;
  /** No lease is asked for before this. */
  askAt: number;
  granted?: Granted;
}

/** Decides the requests of busy callers in the isolate, from slices of their accounts' limits. */
export class EdgeLeases {
  readonly #transport: LeaseTransport;
  readonly #demands = new RecentMap<string, Demand>(MAX_CALLERS);
  readonly #open = new Set<Lease>();

  constructor(transport: LeaseTransport) {
    this.#transport = transport;
  }

  /** Admits the request if a lease covers it. It never refuses: only the object can. */
  take(object: string, command: Admit, timeoutMs: number): Admitted | undefined {
    const now = this.#transport.clock.now();
    const demand = this.#count(object, command, now);
    const { granted } = demand;
    const decision = granted && spend(granted, command.cost, now);
    const isBusy = Math.max(demand.recent.requests, demand.earlier.requests) >= LEAST_REQUESTS;
    if (isBusy && now >= demand.askAt && (!decision || now >= granted.renewAt))
      this.#transport.waitUntil(this.#borrow(object, command, demand, timeoutMs));
    return decision;
  }

  /** Gives back the leases of one object, or of all. */
  endAll(object?: string): void {
    for (const lease of this.#open) if (lease.object === (object ?? lease.object)) lease.end();
  }

  #count(object: string, { caller, limits, cost }: Admit, now: number): Demand {
    const id = `${object}\n${caller?.key}\n${caller?.sha256}\n${caller?.plan}\n${limits.route}`;
    let demand = this.#demands.get(id);
    if (!demand || demand.limits !== limits.text || now < demand.windowAt) {
      demand = { limits: limits.text, windowAt: now, recent: noTraffic(), earlier: noTraffic(), askAt: 0 };
      this.#demands.set(id, demand);
    }
    const ageMs = now - demand.windowAt;
    if (ageMs >= WINDOW_MS) {
      demand.earlier = ageMs < 2 * WINDOW_MS ? demand.recent : noTraffic();
      demand.recent = noTraffic();
      demand.windowAt = now;
    }
    demand.recent.requests++;
    addCost(demand.recent.cost, cost);
    return demand;
  }

  /** The whole life of one lease. */
  async #borrow(object: string, { limits, caller, cost }: Admit, demand: Demand, timeoutMs: number): Promise<void> {
    const { clock } = this.#transport;
    const askedAt = clock.now();
    const id = newRequestId(askedAt);
    const over = Promise.withResolvers<void>();
    const end = (): void => {
      lease.isOver = true;
      this.#open.delete(lease);
      over.resolve();
    };
    const lease: Lease = { object, used: {}, requests: 0, isOver: false, end };
    this.#open.add(lease);
    const want = mapCost(
      cost,
      (unit) => HEADROOM * Math.max(demand.recent.cost[unit] ?? 0, demand.earlier.cost[unit] ?? 0),
    );
    const least = mapCost(cost, (unit) => LEAST_COVERED * (cost[unit] as number));
    demand.askAt = askedAt + timeoutMs;
    const answer = await this.#transport.ask(object, { op: "lease", id, limits, caller, want, least }, timeoutMs);
    const now = clock.now();
    // The lease is timed from before it was granted, so it ends here first, whatever the two clocks say.
    const leftMs = answer.outcome === "done" && now >= askedAt ? askedAt + answer.ttlMs - now : 0;
    demand.askAt = leftMs > 0 ? now : now + WINDOW_MS;
    if (answer.outcome === "done" && leftMs > 0) {
      const renewAt = now + Math.max(leftMs / 2, leftMs - 2 * (now - askedAt) - 50);
      demand.granted?.lease.end();
      demand.granted = { lease, terms: answer, askedAt, renewAt };
      const cancelTimer = clock.after(leftMs, end, true);
      await over.promise;
      cancelTimer();
    }
    end();
    // A lease whose answer was lost may have been granted.
    if (answer.outcome !== "declined" && !("unsent" in answer))
      await this.#transport.giveBack(
        object,
        { op: "return", id, used: lease.used, requests: lease.requests },
        timeoutMs,
      );
  }
}

const noTraffic = (): Traffic => ({ requests: 0, cost: {} });

function spend(granted: Granted, cost: Cost, now: number): Admitted | undefined {
  const { lease, terms, askedAt } = granted;
  const { amounts, at, mark } = terms;
  if (lease.isOver || now < askedAt || now >= askedAt + terms.ttlMs) return undefined;
  const left = (unit: string): number => (amounts[unit] as number) - (lease.used[unit] ?? 0);
  const units = Object.keys(amounts);
  for (const unit of units) if ((cost[unit] ?? 0) > left(unit)) return undefined;
  addCost(lease.used, cost);
  lease.requests++;
  for (const unit of units) if (left(unit) * HEADROOM < (amounts[unit] as number)) granted.renewAt = now;
  const limits = terms.limits.map((limit) => {
    const spent = lease.used[limit.unit] ?? 0;
    const remaining = Math.max(0, limit.remaining - spent);
    return { ...limit, cost: cost[limit.unit] ?? 0, used: limit.used + spent, remaining };
  });
  return { outcome: "admitted", at, mark, limits };
}
