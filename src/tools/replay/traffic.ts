import type { Per } from "../../core/limits/rule.ts";
import { addressGroup, NO_ADDRESS } from "../../identity/address.ts";
import type { Entry } from "./logs/entry.ts";
import { Names, Series } from "./series.ts";

/** The times, callers and costs of a log's requests. Each request is known by a number: its position in the file. */
export class Traffic {
  readonly times: Series<Float64Array> = new Series(Float64Array);
  readonly accounts: Names = new Names();
  /** For each `per` in use, the scope that each request is counted for: its account, key, address or team. */
  readonly #scopes = new Map<Per, Names>([["account", this.accounts]]);
  readonly #costs: Map<string, Series<Float64Array>>;
  readonly #addressGroups = new Map<string, string>();

  constructor(pers: Per[], units: string[]) {
    for (const per of pers) if (per !== "account") this.#scopes.set(per, new Names());
    this.#costs = new Map(units.map((unit) => [unit, new Series(Float64Array)]));
  }

  add(entry: Entry): void {
    this.times.push(entry.at);
    for (const [per, names] of this.#scopes) names.add(this.#nameOf(per, entry));
    let index = 0;
    for (const costs of this.#costs.values()) costs.push(entry.costs?.[index++] ?? Number.NaN);
  }

  scopes(per: Per): Names {
    return this.#scopes.get(per) as Names;
  }

  /** A team's limits apply only to requests with a team. */
  isCounted(request: number, per: Per): boolean {
    return per !== "team" || this.scopes(per).nameAt(request) !== "";
  }

  cost(request: number, unit: string): number | undefined {
    const cost = this.#costs.get(unit)?.at(request);
    return Number.isNaN(cost) ? undefined : cost;
  }

  /** Requests of one millisecond keep the file's order. */
  inTimeOrder(): Uint32Array {
    const { times } = this;
    return new Uint32Array(times.length)
      .map((_, request) => request)
      .sort((a, b) => times.at(a) - times.at(b) || a - b);
  }

  #nameOf(per: Per, { account, key = "", ip = "", team = "" }: Entry): string {
    if (per === "account") return account;
    if (per === "key") return `${account}\n${key}`;
    if (per !== "ip") return per === "team" ? team : "";
    // Parsing an address is slow and most addresses repeat, so the result is cached.
    const group = this.#addressGroups.get(ip) ?? addressGroup(ip) ?? NO_ADDRESS;
    if (!this.#addressGroups.has(ip)) this.#addressGroups.set(Buffer.from(ip).toString(), group);
    return group;
  }
}
