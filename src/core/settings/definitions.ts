import { allStoredNames, type Definition, keepsPeriods, type Limits, storedName } from "../limits/definition.ts";
import type { Rows } from "../store/rows.ts";

/** The row `definitions`, by each limit's stored name. */
export type StoredDefinitions = Record<string, [version: number, definition: Definition]>;

const differs = (a: unknown, b: unknown): boolean => JSON.stringify(a) !== JSON.stringify(b);

/**
 * The newest definition of each limit that an object has met. They keep an isolate with an old policy from bringing old
 * numbers back, and let a period end with no command.
 */
export class Definitions {
  readonly #rows: Rows;
  readonly #keepsPeriods: boolean;
  #loaded: StoredDefinitions | undefined;
  /** The sets of limits that have nothing newer than what is stored. Most commands bring one of a few. */
  #compared = new WeakSet<Limits>();
  #newest = new WeakMap<Limits, Definition[]>();

  constructor(rows: Rows, keepsPeriods: boolean) {
    this.#rows = rows;
    this.#keepsPeriods = keepsPeriods;
  }

  /**
   * Stores each definition that is newer than the one known. Those of version 0 are in no order, and are stored only
   * for their periods. With `comparesText`, one of the same version replaces the known one if it differs, as it may
   * after an upgrade.
   */
  store(limits: Limits, comparesText: boolean = limits.version === 0): void {
    const { version, definitions } = limits;
    if (this.#compared.has(limits) && comparesText === (version === 0)) return;
    for (const { own: _, ...sent } of definitions) {
      if (version === 0 && !(this.#keepsPeriods && keepsPeriods(sent))) continue;
      const [knownVersion = -1, known] = this.#stored[storedName(sent)] ?? [];
      if (knownVersion > version || (knownVersion === version && !(comparesText && differs(known, sent)))) continue;
      this.#stored[storedName(sent)] = [version, sent];
      this.#rows.put("definitions", this.#stored);
      this.#compared = new WeakSet();
      this.#newest = new WeakMap();
    }
    this.#compared.add(limits);
  }

  /** The newest definition of each of these limits. */
  newest(limits: Limits): Definition[] {
    if (limits.version === 0) return limits.definitions;
    let newest = this.#newest.get(limits);
    if (!newest) {
      newest = limits.definitions.map((sent) => this.#newestOf(sent, limits.version));
      this.#newest.set(limits, newest);
    }
    return newest;
  }

  /** Those of the limits whose ended periods are kept. */
  get allWithPeriods(): Definition[] {
    return Object.values(this.#stored)
      .map(([, definition]) => definition)
      .filter(keepsPeriods);
  }

  /** The newest definition with periods that has this stored name and unit. */
  withPeriods(limit: string, unit: string | undefined, per: Definition["per"]): Definition | undefined {
    const isSame = (each: Definition): boolean =>
      keepsPeriods(each) && allStoredNames(each).includes(limit) && each.unit === unit && each.per === per;
    const found = Object.values(this.#stored).filter(([, each]) => isSame(each));
    return found.sort(([a], [b]) => b - a)[0]?.[1];
  }

  #newestOf(sent: Definition, version: number): Definition {
    const [knownVersion = 0, known = sent] = this.#stored[storedName(sent)] ?? [];
    // The command's cost and object were chosen for the limit as its own policy has it.
    const fits =
      known.unit === sent.unit && known.per === sent.per && known.ttlMs === sent.ttlMs && known.by === sent.by;
    if (knownVersion <= version || !fits) return sent;
    return known.name === sent.name ? known : { ...known, name: sent.name };
  }

  get #stored(): StoredDefinitions {
    this.#loaded ??= this.#rows.get<StoredDefinitions>("definitions") ?? {};
    return this.#loaded;
  }
}
