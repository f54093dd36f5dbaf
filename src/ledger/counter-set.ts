import type { Counter } from "../limits/counter.ts";
import { isRate, KINDS } from "../limits/kinds.ts";
import { Penalty, type SavedPenalty } from "../limits/penalty.ts";
import { type LimitType, type Rule, sameRule } from "../limits/rule.ts";
import type { Rows } from "./rows.ts";

export interface SavedCounterSet {
  counters: [id: string, rule: Rule, state: unknown][];
  penalties: [name: string, state: SavedPenalty][];
}

/** Each kind of arithmetic has its own counter, so no change of a limit's type can wipe funds. */
function counterId(name: string, type: LimitType): string {
  return `${type === "spend" ? "quota" : type}:${name}`;
}

/** The counters and penalties of an object itself, or of one key. They are saved together. */
export class CounterSet {
  changed = false;
  readonly #rows: Rows;
  readonly #name: string;
  readonly #counters = new Map<string, Counter>();
  readonly #penalties = new Map<string, Penalty>();

  constructor(rows: Rows, name: string, saved?: SavedCounterSet) {
    this.#rows = rows;
    this.#name = name;
    for (const [id, rule, state] of saved?.counters ?? []) this.#open(id, rule, state);
    for (const [limit, state] of saved?.penalties ?? []) this.#openPenalty(limit, state);
  }

  /** The counter at `now` under `rule`, made if it is new. */
  counter(name: string, rule: Rule, now: number): Counter {
    const counter = this.#counters.get(counterId(name, rule.type)) ?? this.#create(name, rule, now);
    if (!sameRule(counter.rule, rule)) {
      // The old numbers govern the time gone by, but not past the end of their override.
      counter.advance(Math.min(now, counter.rule.until ?? now));
      counter.retune(rule);
      this.changed = true;
    }
    counter.advance(now);
    return counter;
  }

  /** The counter at `now` under the rule that it last had, if there is one. */
  find(name: string, type: LimitType, now: number): Counter | undefined {
    const counter = this.#counters.get(counterId(name, type));
    counter?.advance(Math.min(now, counter.rule.until ?? now));
    return counter;
  }

  penalty(name: string): Penalty {
    return this.#penalties.get(name) ?? this.#openPenalty(name);
  }

  /** When this scope is as good as new, if nothing more is taken. */
  clearsAt(): number {
    return Math.max(
      0,
      ...[...this.#counters.values()].map((counter) => counter.clearsAt()),
      ...[...this.#penalties.values()].map((penalty) => penalty.clearsAt),
    );
  }

  save(): SavedCounterSet {
    this.changed = false;
    return {
      counters: [...this.#counters].map(([id, counter]) => [id, counter.rule, counter.save()]),
      penalties: [...this.#penalties].map(([name, penalty]) => [name, penalty.save()]),
    };
  }

  #create(name: string, rule: Rule, now: number): Counter {
    const counter = this.#open(counterId(name, rule.type), rule);
    counter.advance(now);
    const otherType = rule.type === "token-bucket" ? "sliding-window" : "token-bucket";
    const former = isRate(rule.type) ? this.find(name, otherType, now) : undefined;
    if (former) {
      // The limit changed algorithm, and takes its usage along. Saving the old log empty frees its pages.
      counter.reset(former.usage().used);
      former.reset(0);
      former.save();
      this.#counters.delete(counterId(name, otherType));
      this.changed = true;
    }
    return counter;
  }

  #open(id: string, rule: Rule, state?: unknown): Counter {
    const counter = KINDS[rule.type].create(rule, this.#rows.pages(`${id}/${this.#name}`), state);
    this.#counters.set(id, counter);
    return counter;
  }

  #openPenalty(name: string, state?: SavedPenalty): Penalty {
    const penalty = new Penalty(this.#rows.pages(`penalty:${name}/${this.#name}`), state);
    this.#penalties.set(name, penalty);
    return penalty;
  }
}
