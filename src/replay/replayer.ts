import { wordingOf } from "../dialects/verdict.ts";
import type { Admit } from "../ledger/commands.ts";
import type { Admitted, Refused } from "../ledger/decision.ts";
import type { Ledger } from "../ledger/ledger.ts";
import { awaitsStatus, type Cost, type Definition, followsCost } from "../limits/definition.ts";
import type { Per } from "../limits/rule.ts";
import type { LimitStatus } from "../limits/status.ts";
import { countsOn } from "../policy/policy.ts";
import { LedgerPool } from "./ledger-pool.ts";
import type { PricedLog } from "./priced-log.ts";
import { groups } from "./series.ts";
import { type Stage, type StageLimit, stagesOf } from "./stages.ts";
import type { Traffic } from "./traffic.ts";

/** One object's admission of a request. */
interface Charge {
  object: Per;
  ledger: Ledger;
  limits: StageLimit[];
  admission: Admit;
  decision: Admitted;
}

/** Takes a log's requests through the production ledger. Each ends in the millisecond in which it began. */
export class Replayer {
  /** How many requests each shadow limit would have refused. */
  readonly shadowed = new Map<string, number>();
  readonly #traffic: Traffic;
  readonly #pricedLog: PricedLog;
  readonly #requests: Uint32Array;
  readonly #stages: Stage[][];
  readonly #ledgers = new Map<Per, LedgerPool>();

  /** `requests` are in time order. */
  constructor(traffic: Traffic, pricedLog: PricedLog, limits: Definition[], requests: Uint32Array) {
    this.#traffic = traffic;
    this.#pricedLog = pricedLog;
    this.#requests = requests;
    const used = new Set(pricedLog.all.map(({ route }) => route));
    this.#stages = pricedLog.policy.routes.map((route) => (used.has(route) ? stagesOf(route, limits) : []));
    const countsKeys = this.#stages.flat().some((stage) => stage.limits.some(({ sent }) => sent.per === "key"));
    for (const object of new Set(this.#stages.flat().map((stage) => stage.object)))
      this.#ledgers.set(
        object,
        new LedgerPool(traffic.scopes(object), traffic, requests, countsKeys && object === "account"),
      );
  }

  /** For each request, what refused it, if anything did. */
  run(onProgress: (share: number) => void): (string | undefined)[] {
    const causes = new Array<string | undefined>(this.#requests.length).fill(undefined);
    const pools = [...this.#ledgers.values()];
    let done = 0;
    for (const group of this.#independentGroups(pools)) {
      for (const request of group) {
        causes[request] = this.#decide(request);
        for (const pool of pools) pool.close(request);
        if (++done % 4096 === 0) onProgress(done / causes.length);
      }
    }
    return causes;
  }

  /** Requests that share no ledger are replayed apart, so that few ledgers are in memory at once. */
  #independentGroups(pools: LedgerPool[]): Iterable<Uint32Array> {
    const requests = this.#requests;
    const contains = (outer: LedgerPool, inner: LedgerPool): boolean => {
      const owners = new Uint32Array(inner.scopes.names.length);
      for (const request of requests) owners[inner.scopes.at(request)] = outer.scopes.at(request);
      return requests.every((request) => owners[inner.scopes.at(request)] === outer.scopes.at(request));
    };
    const widest = pools.find((outer) => pools.every((inner) => inner === outer || contains(outer, inner)))?.scopes;
    return widest ? groups(requests, widest.names.length, (request) => widest.at(request)) : [requests];
  }

  #decide(request: number): string | undefined {
    const { route, rejected, status } = this.#pricedLog.at(request);
    const charges: Charge[] = [];
    for (const stage of (route && this.#stages[route.index]) ?? []) {
      const { object, ceilings } = stage;
      if ((rejected && object !== "ip") || !this.#traffic.isCounted(request, object)) continue;
      const exceeded = ceilings.filter(
        ({ definition }) => this.#pricedLog.estimate(request, definition.unit) > definition.limit,
      );
      const limits = exceeded.length > 0 ? stage.limits.concat(exceeded) : stage.limits;
      if (limits.length === 0) continue;
      const ledger = (this.#ledgers.get(object) as LedgerPool).open(request);
      const admission = this.#admission(request, limits);
      const decision = ledger.execute(admission) as Admitted | Refused;
      for (const { name, over, shadow } of decision.limits)
        if (over && shadow) this.shadowed.set(name, (this.shadowed.get(name) ?? 0) + 1);
      if (decision.outcome === "refused") {
        for (const charge of charges) undo(charge, decision, limits);
        return decision.by;
      }
      charges.push({ object, ledger, limits, admission, decision });
    }
    for (const charge of charges) this.#settle(charge, request, status);
    return rejected;
  }

  /** Shared limits are asked as on a public route, with no caller: one request at a time needs no reservation. */
  #admission(request: number, limits: StageLimit[]): Admit {
    const cost: Cost = {};
    const definitions = limits.map(({ sent }) => sent);
    const admission: Admit = { op: "admit", id: String(request), limits: { version: 0, definitions }, cost };
    for (const { definition, sent } of limits) {
      cost[sent.unit] = this.#pricedLog.estimate(request, definition.unit);
      if (sent.per === "key") admission.caller = { account: "", key: String(this.#traffic.scopes("key").at(request)) };
    }
    return admission;
  }

  #settle(charge: Charge, request: number, status: number): void {
    const cost: Cost = {};
    const uncounted: string[] = [];
    for (const { definition, sent } of charge.limits) {
      if (!countsOn(definition, status)) uncounted.push(sent.name);
      if (followsCost(sent)) cost[sent.unit] = this.#pricedLog.final(request, definition.unit);
    }
    update(charge, cost, uncounted);
  }
}

/** A later object has refused. The address stays charged, and the account keeps the refusals that it counts. */
function undo(charge: Charge, refusal: Refused, asked: StageLimit[]): void {
  const { type } = (asked.find(({ sent }) => sent.name === refusal.by) as StageLimit).definition;
  const by = { ...(refusal.limits.find(({ name }) => name === refusal.by) as LimitStatus), type };
  const { status } = wordingOf({ outcome: "refused", by, waitMs: refusal.waitMs });
  const stays = ({ definition }: StageLimit): boolean =>
    charge.object === "ip"
      ? countsOn(definition, status)
      : charge.object === "account" && definition.countRejected === true;
  update(
    charge,
    {},
    charge.limits.filter((limit) => !stays(limit)).map(({ sent }) => sent.name),
  );
}

function update({ ledger, admission, decision }: Charge, cost: Cost, uncounted: string[]): void {
  const hasStatus = admission.limits.definitions.some(awaitsStatus) || undefined;
  if (!hasStatus && uncounted.length === 0 && Object.keys(cost).every((unit) => cost[unit] === admission.cost[unit]))
    return;
  const passed = decision.limits.filter((limit) => limit.uncounted).map(({ name }) => name);
  const before = { cost: admission.cost, uncounted: passed };
  const after = { cost: { ...admission.cost, ...cost }, uncounted: passed.concat(uncounted), hasStatus };
  ledger.execute({ op: "update", admission, at: decision.at, step: 1, before, after });
}
