import type { Counter, EarlierUsage, Take, Usage } from "./counter.ts";
import { NO_PAGES, PagedQueue, type Pages, type SavedQueue } from "./paged-queue.ts";
import { NEVER, type Rule } from "./rule.ts";

type Entry = readonly [at: number, amount: number];

export interface SavedWindow {
  now: number;
  total: number;
  refused: number;
  log: SavedQueue<Entry>;
}

/** An exact log. An entry leaves at exactly `windowMs` of age; those of one millisecond are merged. */
export class SlidingWindow implements Counter {
  rule: Rule;
  #log: PagedQueue<Entry>;
  #now: number;
  #total: number;
  /** The part of the total that is over the limit only because refused requests were counted. `used` leaves it out. */
  #refused: number;

  constructor(rule: Rule, pages: Pages, saved?: SavedWindow) {
    this.rule = rule;
    this.#log = new PagedQueue(pages, saved?.log);
    this.#now = saved?.now ?? 0;
    this.#total = saved?.total ?? 0;
    this.#refused = saved?.refused ?? 0;
  }

  advance(now: number): void {
    this.#now = Math.max(this.#now, now);
    while (this.#log.size > 0 && this.#leavesAt(this.#log.start) <= this.#now) this.#dropOldest();
  }

  retune(rule: Rule): void {
    this.rule = rule;
    this.#refused = Math.min(this.#refused, Math.max(0, this.#total - rule.limit));
  }

  usage(): Usage {
    const { limit } = this.rule;
    return { limit, used: this.#total - this.#refused, held: 0, remaining: Math.max(0, limit - this.#total) };
  }

  waitMs(amount: number): number {
    const mayStay = this.rule.limit - amount;
    if (this.#total <= mayStay) return 0;
    if (mayStay < 0) return NEVER;
    // Find the last entry that must leave before `amount` fits. Searching from the nearer end keeps this fast
    // when a limit has been lowered far below its usage.
    const log = this.#log;
    let index: number;
    if (this.#total - mayStay <= mayStay) {
      index = log.start;
      for (let left = this.#total - log.at(index)[1]; left > mayStay; left -= log.at(index)[1]) index++;
    } else {
      index = log.end - 1;
      for (let newer = log.at(index)[1]; newer <= mayStay; newer += log.at(index)[1]) index--;
    }
    return this.#leavesAt(index) - this.#now;
  }

  clearsAt(): number {
    return this.#total > 0 ? this.#leavesAt(this.#log.end - 1) : this.#now;
  }

  add(takenAt: number, amount: number): void {
    const index = this.#find(takenAt);
    if (index !== undefined) {
      const before = this.#log.at(index)[1];
      const after = Math.max(0, before + amount);
      this.#log.set(index, [takenAt, after]);
      this.#total += after - before;
      this.#refused = Math.max(0, this.#refused - Math.max(0, before - after));
    } else if (amount > 0 && takenAt !== this.#now) {
      // The request's entry has left the window, so its extra cost is counted from now.
      this.add(this.#now, amount);
    } else if (amount > 0) {
      this.#log.push([takenAt, amount]);
      this.#total += amount;
    }
  }

  /** Logs a refused request, and forgets old entries that can no longer change an answer. */
  addRefused(amount: number): void {
    this.add(this.#now, amount);
    this.#refused += Math.min(amount, Math.max(0, this.#total - this.rule.limit));
    while (this.#log.size > 0 && this.#log.at(this.#log.start)[1] <= this.#refused) this.#dropOldest();
  }

  /**
   * Takes from the oldest entries from `since` on. They expire no later than the request's own, so no extra room is
   * made.
   */
  refundSince(since: number, amount: number): void {
    const log = this.#log;
    if (since + (this.rule.windowMs as number) <= this.#now) return;
    let index = log.end;
    while (index > log.start && log.at(index - 1)[0] >= since) index--;
    for (let left = amount; left > 0 && index < log.end; index++) {
      const [at, there] = log.at(index);
      this.add(at, -Math.min(left, there));
      left -= there;
    }
  }

  backfill(takes: Take[]): void {
    const log = this.#log;
    const amounts = new Map<number, number>();
    for (const [at, amount] of takes.filter(([at]) => at + (this.rule.windowMs as number) > this.#now)) {
      amounts.set(at, (amounts.get(at) ?? 0) + amount);
      this.#total += amount;
    }
    const [oldest = Infinity] = amounts.keys();
    let index = log.end;
    while (index > log.start && log.at(index - 1)[0] >= oldest) {
      const [at, amount] = log.at(--index);
      amounts.set(at, (amounts.get(at) ?? 0) + amount);
    }
    for (const entry of [...amounts].sort(([a], [b]) => a - b)) {
      if (index < log.end) log.set(index, entry);
      else log.push(entry);
      index++;
    }
  }

  restore({ used, clearsAt }: EarlierUsage): void {
    const takenAt = Math.min(this.#now, clearsAt - (this.rule.windowMs as number));
    if (used > this.#total) this.backfill([[takenAt, used - this.#total]]);
  }

  copy(): SlidingWindow {
    const copy = new SlidingWindow(this.rule, NO_PAGES);
    copy.#log = this.#log.copy();
    copy.#now = this.#now;
    copy.#total = this.#total;
    copy.#refused = this.#refused;
    return copy;
  }

  reset(used: number): void {
    while (this.#log.size > 0) this.#dropOldest();
    this.add(this.#now, used);
  }

  save(): SavedWindow {
    return { now: this.#now, total: this.#total, refused: this.#refused, log: this.#log.save() };
  }

  #leavesAt(index: number): number {
    return this.#log.at(index)[0] + (this.rule.windowMs as number);
  }

  #dropOldest(): void {
    const amount = this.#log.at(this.#log.start)[1];
    this.#total -= amount;
    this.#refused = Math.max(0, this.#refused - amount);
    this.#log.shift();
  }

  #find(at: number): number | undefined {
    let high = this.#log.end - 1;
    let low = at === this.#now ? Math.max(high, this.#log.start) : this.#log.start;
    while (low <= high) {
      const middle = Math.floor((low + high) / 2);
      const found = this.#log.at(middle)[0];
      if (found === at) return middle;
      if (found < at) low = middle + 1;
      else high = middle - 1;
    }
    return undefined;
  }
}
