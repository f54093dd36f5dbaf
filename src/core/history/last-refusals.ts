import type { Surroundings } from "../ledger/surroundings.ts";
import { DAY_MS } from "../limits/calendar.ts";
import { NEVER } from "../limits/rule.ts";
import type { LastRefusal } from "../protocol/commands.ts";
import { MAX_ROUTE_CHARS } from "./days.ts";

/** Refusals are kept in the head row, which most requests write, so they are few and do not stay long. */
const MAX_KEYS = 4;
const KEPT_MS = 7 * DAY_MS;

/** The last refusal of each of the keys that were refused most recently. */
export class LastRefusals {
  readonly #around: Surroundings;
  /** The newest first. */
  #all: LastRefusal[];

  constructor(around: Surroundings, saved: LastRefusal[] = []) {
    this.#around = around;
    this.#all = saved;
  }

  /** An isolate reports a refusal up to a second late, so this one may be older than the one that is kept. */
  add(refusal: LastRefusal): void {
    const known = this.#all.find(({ key }) => key === refusal.key);
    const last = known && known.at > refusal.at ? known : refusal;
    const route = last.route?.slice(0, MAX_ROUTE_CHARS);
    // Only an isolate knows the address, so its report completes a refusal that the object has noted itself.
    const kept = { ...last, route, address: refusal.address ?? (known?.route === route ? known?.address : undefined) };
    this.#all = [kept, ...this.#all.filter((each) => each !== known)].sort((a, b) => b.at - a.at).slice(0, MAX_KEYS);
    this.#around.agenda.expect("refusals", kept.at + KEPT_MS);
  }

  /** With no key, the account's last. */
  find(key?: string): LastRefusal | undefined {
    return this.#all.find((each) => key === undefined || each.key === key);
  }

  /** Drops those that are too old. */
  sweep(): void {
    const { agenda, now } = this.#around;
    const recent = this.#all.filter(({ at }) => now < at + KEPT_MS);
    if (recent.length < this.#all.length) this.#around.change();
    this.#all = recent;
    agenda.move("refusals", Math.min(NEVER, ...recent.map(({ at }) => at + KEPT_MS)));
  }

  save(): LastRefusal[] | undefined {
    return this.#all.length > 0 ? this.#all : undefined;
  }
}
