import type { Ledger } from "../../core/ledger/ledger.ts";
import { canChange, type Definition, type Limits } from "../../core/limits/definition.ts";
import type { Per } from "../../core/limits/rule.ts";
import type { LimitStatus } from "../../core/limits/status.ts";
import type { Admit } from "../../core/protocol/commands.ts";
import type { Admitted, Refused } from "../../core/protocol/decision.ts";
import { firstProgress, nextProgress, type RequestUpdate } from "../../edge/progress.ts";
import { uncountedLimits } from "../../http/middleware/pricing.ts";
import { wordingOf } from "../../http/responses/verdict.ts";
import { type Route, USAGE_UNITS } from "../../policy/policy.ts";
import { LedgerPool } from "./ledger-pool.ts";
import type { PricedLog } from "./priced-log.ts";
import { isWorthAsking } from "./replayed-limits.ts";
import type { ReplayedShares } from "./replayed-shares.ts";
import { groups } from "./series.ts";
import type { Traffic } from "./traffic.ts";

/** The objects that decide a request, in the gateway's order. A key's limits are decided by its account. */
const OBJECTS = ["ip", "account", "team", "platform"] as const;

/** The limits of a route that one object decides. */
interface Stage {
  object: Per;
  /** The name of its one limit, if that is per platform and has `by`. Each value then has a ledger of its own. */
  valuesOf?: string;
  /** The names of the limits that have a count for each value within the ledger. */
  byValue: string[];
  limits: Limits;
  units: string[];
  countsKeys: boolean;
  /** Whether a response can change what these limits count. */
  needsResponse: boolean;
}

/** A request that one ledger has admitted. */
interface AdmittedStage {
  stage: Stage;
  ledger: Ledger;
  admission: Admit;
  decision: Admitted;
}

/**
 * Takes a log's requests through the production ledger, with the commands that a Worker sends. Each request
 * ends in the millisecond in which it began.
 *
 * In production an account borrows from its team and the platform, so that it can decide without a call. Replay
 * has no calls to save, so it asks their ledgers directly, as a public route asks the platform's.
 */
export class Replayer {
  /** How many requests each shadow limit would have refused. */
  readonly shadowed = new Map<string, number>();
  readonly #traffic: Traffic;
  readonly #pricedLog: PricedLog;
  readonly #requests: Uint32Array;
  /** Each route's stages, by the route's index. */
  readonly #stages: Stage[][];
  readonly #pools = new Map<Stage, LedgerPool>();

  /** `requests` are in time order. */
  constructor(traffic: Traffic, pricedLog: PricedLog, limits: Definition[], requests: Uint32Array) {
    this.#traffic = traffic;
    this.#pricedLog = pricedLog;
    this.#requests = requests;
    const asked = limits.filter((definition) => isWorthAsking(definition, pricedLog, requests));
    this.#stages = pricedLog.policy.routes.map(() => []);
    for (const { readable } of pricedLog.usedRoutes()) this.#stages[readable.index] = stagesOf(readable, asked);
    for (const stages of Map.groupBy(
      this.#stages.flat(),
      ({ object, valuesOf }) => `${object} ${valuesOf ?? ""}`,
    ).values()) {
      const { object, valuesOf } = stages[0] as Stage;
      const scopes = valuesOf ? pricedLog.hashes(valuesOf) : traffic.scopes(object);
      const hasInnerCounts = stages.some(({ countsKeys, byValue }) => countsKeys || byValue.length > 0);
      const pool = new LedgerPool(object, scopes, traffic, requests, hasInnerCounts);
      for (const stage of stages) this.#pools.set(stage, pool);
    }
  }

  /** For each request, what refused it, if anything did. */
  run(shares: ReplayedShares | undefined, onProgress: (share: number) => void): (string | undefined)[] {
    const causes = new Array<string | undefined>(this.#requests.length).fill(undefined);
    const pools = [...new Set(this.#pools.values())];
    let done = 0;
    // A fair share ties all accounts together.
    for (const group of shares ? [this.#requests] : this.#independentGroups(pools)) {
      for (const request of group) {
        causes[request] = shares ? shares.decide(request, () => this.#decide(request)) : this.#decide(request);
        for (const pool of pools) pool.close(request);
        if (++done % 4096 === 0) onProgress(done / causes.length);
      }
    }
    return causes;
  }

  /** Splits the requests into groups that share no ledger, so that few ledgers are in memory at once. */
  #independentGroups(pools: LedgerPool[]): Iterable<Uint32Array> {
    const requests = this.#requests;
    // Whether each inner scope belongs to a single outer one, as when no account is in two teams.
    const contains = (outer: LedgerPool, inner: LedgerPool): boolean => {
      if (outer === inner) return true;
      const owners = new Uint32Array(inner.scopes.names.length);
      for (const request of requests) owners[inner.scopes.at(request)] = outer.scopes.at(request);
      return requests.every((request) => owners[inner.scopes.at(request)] === outer.scopes.at(request));
    };
    const widest = pools.find((outer) => pools.every((inner) => contains(outer, inner)))?.scopes;
    return widest ? groups(requests, widest.names.length, (request) => widest.at(request)) : [requests];
  }

  /** Admits and settles one request. Returns what refused it, if anything did. */
  #decide(request: number): string | undefined {
    const { route, rejected, uncounted } = this.#pricedLog.at(request);
    if (!route) return rejected;
    const admitted: AdmittedStage[] = [];
    let refusal: Refused | undefined;
    for (const stage of this.#stages[route.index] as Stage[]) {
      // The gateway answers a bad request after the address has paid, and before it asks any other object.
      if ((rejected && stage.object !== "ip") || !this.#traffic.isCounted(request, stage.object)) continue;
      const ledger = (this.#pools.get(stage) as LedgerPool).open(request);
      const admission = this.#admission(request, stage);
      // As at the gateway, a call to a model is never too large for a rate.
      if (this.#pricedLog.policy.routes[route.index]?.usage)
        admission.least = Object.fromEntries(USAGE_UNITS.map((unit) => [unit, admission.cost[unit] ?? 0]));
      const decision = ledger.execute(admission) as Admitted | Refused;
      for (const { name, over, shadow } of decision.limits)
        if (over && shadow) this.shadowed.set(name, (this.shadowed.get(name) ?? 0) + 1);
      if (decision.outcome === "admitted") admitted.push({ stage, ledger, admission, decision });
      else if (!refusal || decision.waitMs > refusal.waitMs) refusal = decision;
      // The values' own objects come last and are asked together, so each hears of a request that another refuses.
      if (refusal && !stage.valuesOf) break;
    }
    if (refusal) {
      for (const each of admitted) report(each, { uncounted: givenBack(route, each.stage, refusal), ended: true });
      return refusal.by;
    }
    for (const each of admitted) {
      const { needsResponse, units } = each.stage;
      if (needsResponse) report(each, { cost: this.#pricedLog.actualCost(request, units), uncounted, ended: true });
    }
    return rejected;
  }

  #admission(request: number, { limits, units, countsKeys, byValue }: Stage): Admit {
    const admission: Admit = { op: "admit", id: String(request), limits, cost: {} };
    for (const unit of units) admission.cost[unit] = this.#pricedLog.estimate(request, unit);
    for (const name of byValue) {
      const hash = this.#pricedLog.hashes(name).nameAt(request);
      if (hash) admission.values = { ...admission.values, [name]: hash };
    }
    if (countsKeys) {
      const key = String(this.#traffic.scopes("key").at(request));
      admission.caller = { account: this.#traffic.accounts.nameAt(request), key };
    }
    return admission;
  }
}

/** A route's stages, in order. `limits` are those of the policy that are to be asked. */
function stagesOf(route: Route, limits: Definition[]): Stage[] {
  const asked = route.limits.flatMap(({ definition }) => limits.find(({ name }) => name === definition.name) ?? []);
  const apart = asked.filter(({ per, by }) => per === "platform" && by);
  const stages = OBJECTS.flatMap((object) => {
    const definitions = asked.filter(
      (each) => (each.per === "key" ? "account" : each.per) === object && !apart.includes(each),
    );
    return definitions.length > 0 ? stageOf(object, definitions) : [];
  });
  return stages.concat(apart.map((each) => stageOf("platform", [{ ...each, by: undefined }], each.name)));
}

function stageOf(object: Per, definitions: Definition[], valuesOf?: string): Stage {
  return {
    object,
    valuesOf,
    byValue: definitions.flatMap(({ name, by }) => (by ? name : [])),
    limits: { version: 0, definitions },
    units: [...new Set(definitions.map(({ unit }) => unit))],
    countsKeys: definitions.some(({ per }) => per === "key"),
    needsResponse: definitions.some(canChange),
  };
}

/** Sends a request's only update, if the ledger needs to hear of it. */
function report({ ledger, admission, decision }: AdmittedStage, learnt: RequestUpdate): void {
  const before = firstProgress(admission, decision);
  const after = nextProgress(admission, before, learnt);
  if (after) ledger.execute({ op: "update", admission, at: decision.at, mark: decision.mark, step: 1, before, after });
}

/** The limits that stop counting a request which their stage admitted and a later stage refused. */
function givenBack(route: Route, { object, limits }: Stage, refusal: Refused): string[] {
  if (object === "ip") {
    // To an address, the refusal is a response like any other.
    const by = refusal.limits.find(({ name }) => name === refusal.by) as LimitStatus;
    const { status } = wordingOf({ outcome: "refused", by, waitMs: refusal.waitMs });
    return uncountedLimits(route, { status, departed: false });
  }
  // In production the account itself gives a shared limit's refusal, so its `count_rejected` limits count it.
  const isSeen =
    object === "account" && !route.valueLimits.some(({ definitions }) => definitions[0]?.name === refusal.by);
  return limits.definitions.flatMap(({ name, countRejected }) => (isSeen && countRejected ? [] : name));
}
