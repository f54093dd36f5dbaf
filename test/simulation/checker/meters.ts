import { Penalty } from "./penalty.ts";

const DAY_MS = 86_400_000;
const IDLE_MS = 10_000;
/** A bucket remembers about this many takes for refunds. */
const REMEMBERED_TAKES = 15;
/** It may be stored ahead of its use after this many takes, if that covers this many tokens. */
const [BUSY_TAKES, LEAST_LEAD] = [2, 8];

export const UNLIMITED = Number.MAX_SAFE_INTEGER;
export const isRate = ({ type }) => type === "sliding-window" || type === "token-bucket";
export const isBilled = ({ type }) => type === "quota" || type === "spend" || type === "balance";
export const dayOf = (at) => Math.floor(at / DAY_MS);

/** A number that all instants of one period have in common, and that grows from period to period. */
export function periodOf(at, { period }, billingDay = 1) {
  if (period === "day") return dayOf(at);
  if (period !== "month") return 0;
  const date = new Date(at);
  const [year, month] = [date.getUTCFullYear(), date.getUTCMonth()];
  const days = new Date(Date.UTC(year, month + 1, 0)).getUTCDate();
  return year * 12 + month - (date.getUTCDate() < Math.min(billingDay, days) ? 1 : 0);
}

/**
 * Each meter keeps every request that it has seen, and adds them up again for each question.
 * `usage` gives a range, which is one number unless the design allows the object some slack.
 */
class Meter {
  takes = new Map();
  /** How much is admitted past the ceiling. */
  overage = 0;

  constructor(definition) {
    this.definition = definition;
    this.penalty = definition.penalty && new Penalty(definition.penalty);
  }

  retune(limit) {
    this.limit = limit;
  }

  restart() {}

  ceiling() {
    return this.limit;
  }

  /** Whether `amount` may fit, and whether it is sure to. */
  fits(amount, now) {
    if (now < this.penalty?.blockedUntil) return { maybe: false, surely: false };
    const { low, high, held } = this.usage(now);
    const room = this.ceiling(now) + this.overage - held - amount;
    return { maybe: low <= room, surely: high <= room };
  }
}

/** What a take has that could become overage. */
const billable = (take) => (!take || take.held || take.inShadow ? 0 : Math.max(0, take.amount - take.wiped));
const heldBy = (take) => (take?.held ? take.amount : 0);

/** What these falls keep included, once `paid` has been deposited. */
function coveredBy(falls, paid) {
  let [covered, covers] = [0, []];
  for (const fall of falls) {
    const before = Math.max(
      fall.from,
      ...covers.map(([amount, then]) => amount + Math.max(0, fall.paid - Math.max(0, then))),
    );
    covers = [...covers, [Math.min(fall.used + fall.held, before), fall.paid]];
    covered = Math.max(covered, covers.at(-1)[0] + Math.max(0, paid - Math.max(0, fall.paid)));
  }
  return covered;
}

class Total extends Meter {
  deposits = [];
  billingDay;
  /** By period's end and percentage, the alerts that usage has reached. One that `isDue` must be sent. */
  alerts = new Map();
  /** By period, the limit and deposits that it closed under. */
  #closed = new Map();
  /** By period, the falls of its limit: when, from what, and what was taken and deposited before. */
  #falls = new Map();
  shadow = false;

  retune(limit, now, _until, shadow = false) {
    if (limit === this.limit && shadow === this.shadow) return;
    if (limit < this.limit) this.#fall(now);
    [this.limit, this.shadow] = [limit, shadow];
    this.#noteAlerts(now, false);
  }

  /** Whether the present period has had a request, or a reset to more than nothing. */
  isOpen(now) {
    const period = this.#period(now);
    const opens = (take) => take.period === period && !(take.isReset && take.amount === 0);
    return this.definition.period !== undefined && this.takes.values().some(opens);
  }

  set(id, now, amount, held) {
    const before = this.takes.get(id);
    if (before?.amount === amount && before.held === held) return;
    const take = { at: now, period: this.#period(now), wiped: 0, inShadow: this.shadow, ...before, amount, held };
    this.takes.set(id, take);
    for (const fall of this.#fallsOf(take.period).filter(({ at }) => take.at < at)) {
      fall.used = Math.max(0, fall.used + billable(take) - billable(before));
      fall.held = Math.max(0, fall.held + heldBy(take) - heldBy(before));
    }
    const hasGrown = !held && amount > (before?.held === false ? before.amount : 0);
    if (hasGrown) this.#noteAlerts(now, true);
  }

  /** What is held stays, and so do ended periods. What was used is gone, so giving it back later frees nothing. */
  reset(now, used) {
    const period = this.#period(now);
    const inShadow = Math.min(used, this.usedInShadow(now));
    for (const take of this.takes.values()) if (take.period === period) take.wiped = take.held ? 0 : take.amount;
    const reset = { period, wiped: 0, isReset: true, enforces: !this.shadow && used > 0 };
    this.takes.set(Symbol("reset"), { ...reset, amount: used - inShadow });
    this.takes.set(Symbol("reset"), { ...reset, amount: inShadow, inShadow: true });
    for (const fall of this.#fallsOf(period)) fall.used = Math.min(fall.used, used - inShadow);
    this.#noteAlerts(now, true);
  }

  deposit(now, amount) {
    if (amount < 0) this.#fall(now);
    this.deposits.push({ period: this.#period(now), amount });
    this.#noteAlerts(now, true);
  }

  ceiling(now, limit = this.limit) {
    const paid = this.#paid(now);
    if (this.definition.type === "balance") return paid;
    return limit === UNLIMITED ? UNLIMITED : Math.max(0, limit + paid);
  }

  /** How much is included under this number. */
  included(now, limit) {
    const falls = this.#fallsOf(this.#period(now)).concat(limit < this.limit ? this.#fallAt(now) : []);
    return Math.max(this.ceiling(now, limit), coveredBy(falls, this.#paid(now)));
  }

  /** How much of the period's usage was admitted in shadow. */
  usedInShadow(now) {
    const takes = this.#takesOf(now).filter(({ inShadow, held }) => inShadow && !held);
    return takes.reduce((sum, { amount, wiped }) => sum + Math.max(0, amount - wiped), 0);
  }

  usage(now) {
    const period = this.#period(now);
    let [used, held] = [0, 0];
    for (const take of this.takes.values()) {
      if (take.period !== period) continue;
      if (take.held) held += take.amount;
      else used += Math.max(0, take.amount - take.wiped);
    }
    return { low: used, high: used, held };
  }

  /** A period closes under the rule of its last instant, whether or not the meter has been used under that. */
  close(before, now, ruleAt) {
    const period = this.#period(before);
    if (this.#period(now) <= period || this.takes.size === 0) return;
    const last = this.#endOf(period) - 1;
    const { limit } = ruleAt(last);
    if (limit < this.limit) this.#fall(last);
    this.#closed.set(period, this.ceiling(last, limit));
  }

  /** The periods that had a request or a reset, and are over. */
  ended(now) {
    const periods = [...new Set(this.takes.values().map(({ period }) => period))];
    return periods
      .filter((period) => this.#endOf(period) <= now)
      .map((period) => {
        const [start, end] = [this.#endOf(period - 1), this.#endOf(period)];
        const { low: used, held } = this.usage(start);
        const covered = coveredBy(this.#fallsOf(period), this.#paid(start));
        return {
          start,
          end,
          used,
          held,
          inShadow: this.usedInShadow(start),
          shadow: this.#takesOf(start).every((take) => (take.isReset ? !take.enforces : take.inShadow)) || undefined,
          included: Math.max(this.#closed.get(period) ?? this.ceiling(start), covered),
        };
      });
  }

  #takesOf(at) {
    return [...this.takes.values()].filter(({ period }) => period === this.#period(at));
  }

  #paid(now) {
    const period = this.#period(now);
    return this.deposits.reduce((sum, deposit) => sum + (deposit.period === period ? deposit.amount : 0), 0);
  }

  #fallsOf(period) {
    return this.#falls.get(period) ?? [];
  }

  #fallAt(now) {
    const [used, held] = [billable, heldBy].map((of) => this.#takesOf(now).reduce((sum, take) => sum + of(take), 0));
    return { at: now, from: this.ceiling(now), paid: this.#paid(now), used, held };
  }

  #fall(now) {
    this.#falls.set(this.#period(now), [...this.#fallsOf(this.#period(now)), this.#fallAt(now)]);
  }

  #noteAlerts(now, isDue) {
    if (!this.definition.alertAt) return;
    const [{ low: used }, end] = [this.usage(now), this.#endOf(this.#period(now))];
    for (const percent of this.definition.alertAt) {
      const id = `${end}/${percent}`;
      if (used > 0 && used * 100 >= percent * this.ceiling(now) && !this.alerts.get(id)?.isDue)
        this.alerts.set(id, { end, percent, isDue });
    }
  }

  #period(at) {
    return periodOf(at, this.definition, this.billingDay);
  }

  #endOf(period) {
    if (this.definition.period === "day") return (period + 1) * DAY_MS;
    if (this.definition.period !== "month") return Infinity;
    const [year, month] = [Math.floor((period + 1) / 12), (period + 1) % 12];
    return Math.min(Date.UTC(year, month, this.billingDay ?? 1), Date.UTC(year, month + 1, 0));
  }
}

class Window extends Meter {
  #log = [];
  #refundedAt = -Infinity;

  set(id, now, amount) {
    const take = this.takes.get(id);
    if (!take) {
      this.#log.push({ at: now, amount });
      this.takes.set(id, { amount, wiped: 0, entry: this.#log.at(-1), isLoose: amount === 0 });
      return;
    }
    const [before, after] = [take.amount, amount].map((each) => Math.max(0, each - take.wiped));
    if (after < before) this.#refundedAt = now;
    const isThere = this.#holds(take.entry.at, now);
    if (isThere) take.entry.amount = after;
    // What a request with nothing in the window costs on top counts from its admission, or from now.
    if (after > before && (!isThere || take.isLoose))
      this.#log.push({ at: now, amount: after - before, unsure: isThere });
    take.amount = amount;
  }

  reset(now, used) {
    this.#log = [{ at: now, amount: used }];
    for (const take of this.takes.values()) {
      Object.assign(take, { wiped: take.amount, isLoose: true, entry: { at: take.entry.at, amount: 0 } });
      if (this.#holds(take.entry.at, now)) this.#log.push(take.entry);
    }
  }

  countRefusal(now, amount) {
    this.#log.push({ at: now, amount, refused: true });
  }

  usage(now) {
    let [admitted, all, maybe] = [0, 0, 0];
    for (const { at, amount, refused, unsure } of this.#log) {
      if (!this.#holds(at, now)) continue;
      if (unsure) maybe += amount;
      else all += amount;
      if (!refused) admitted += amount;
    }
    if (!this.definition.countRejected) return { low: all, high: all + maybe, held: 0 };
    // Its memory is bounded by the limit, so a refund may find older entries forgotten.
    const low = this.#holds(this.#refundedAt, now) ? admitted : all;
    return { low: Math.min(low, this.limit ?? 0), high: Math.min(all, this.limit ?? 0), held: 0 };
  }

  #holds(at, now) {
    return now - at < this.definition.windowMs;
  }
}

/** Replays its whole past, with refunded tokens never taken. A token is `windowMs` parts, so nothing is rounded. */
class Bucket extends Meter {
  #events = [];
  /** When its numbers end. It stands still from then until it is given the next. */
  #until = Infinity;

  retune(limit, now, until = Infinity) {
    if (limit !== this.limit) {
      const fall = this.#fallTo(limit);
      // Nobody knows whose tokens were forgiven, so none need be refunded.
      if (fall && this.usage(Math.min(now, this.#until)).high > limit)
        for (const take of this.takes.values()) take.isOld = true;
      this.#add(now, 0, 0).fall = fall;
    }
    [this.limit, this.#until] = [limit, until];
  }

  set(id, now, amount) {
    const take = this.takes.get(id) ?? { amount: 0, wiped: 0, events: [], at: now };
    this.takes.set(id, take);
    const [before, after] = [take.amount, amount].map((each) => Math.max(0, each - take.wiped));
    const parts = (after - before) * this.definition.windowMs;
    take.amount = amount;
    if (parts > 0) take.events.push(this.#add(now, parts, parts));
    if (parts >= 0) return;
    const since = this.#events.slice(this.#events.indexOf(take.events[0]));
    // A bucket that was stored ahead cannot tell the takes of that millisecond apart, before the crash or after it.
    const metCrash =
      this.#events.some(({ crash, at }) => crash && at === take.events[0]?.at) || since.some(({ crash }) => crash);
    const remembered = take.events.length === 1 && !take.isOld && since.length < REMEMBERED_TAKES && !metCrash;
    if (remembered) take.events[0].high += parts;
    let back = -parts;
    for (const event of take.events.toReversed()) {
      const part = Math.min(back, event.low);
      // A take from the millisecond of a fall passes for one from after it.
      const fall = since.slice(since.indexOf(event)).findLast(({ fall, at }) => fall && at <= take.at);
      (fall ?? event).low -= part;
      back -= part;
    }
  }

  reset(now, used) {
    this.#events = [];
    this.#add(now, used * this.definition.windowMs, used * this.definition.windowMs);
    for (const take of this.takes.values()) Object.assign(take, { wiped: take.amount, events: [], isOld: true });
  }

  mayHaveTaken(now, amount) {
    this.#add(now, 0, amount * this.definition.windowMs);
  }

  /** A crash may forfeit what was stored ahead: a second's refill, and at most a tenth of the burst. */
  restart(now, storedAt, backMs) {
    // New numbers that were never stored, and earlier restarts, must not hold the bucket at a time that the restart has taken back.
    for (const event of this.#events) if (event.high === 0 || event.crash) event.at = Math.min(event.at, now);
    if (this.takes.size < BUSY_TAKES || (now - storedAt >= IDLE_MS && backMs === 0)) return;
    if (this.ceiling() / 10 < LEAST_LEAD && backMs === 0) return;
    const lead = Math.min(1000 * this.limit, (this.ceiling() * this.definition.windowMs) / 10);
    this.#add(now, 0, lead + backMs * this.limit).crash = true;
  }

  ceiling() {
    return this.definition.burst ?? this.limit;
  }

  /** With `limit`, as if it were given that number now. */
  usage(now, limit = this.limit) {
    let [low, high, time] = [0, 0, 0];
    const drain = (until, rate) => {
      const parts = Math.max(0, until - time) * rate;
      low = Math.max(0, low - parts);
      high = Math.max(0, high - parts);
      time = Math.max(time, until);
    };
    const last = { at: Math.min(now, this.#until), low: 0, high: 0, rate: this.limit ?? 0, fall: this.#fallTo(limit) };
    for (const event of [...this.#events, last]) {
      drain(event.at, event.rate);
      if (event.fall) [low, high] = [low, high].map(event.fall);
      low += event.low;
      high += event.high;
    }
    drain(now, limit ?? 0);
    const { windowMs } = this.definition;
    return { low: Math.ceil(low / windowMs), high: Math.ceil(high / windowMs), held: 0 };
  }

  /** What a smaller size makes of a level: the bucket is at worst empty, but for the debt that it had. */
  #fallTo(limit) {
    const { burst, windowMs } = this.definition;
    if (burst !== undefined || !(limit < this.limit)) return undefined;
    const [from, to] = [this.limit * windowMs, limit * windowMs];
    return (level) => Math.min(level, to + Math.max(0, level - from));
  }

  /** `rate` is the refill that led up to the event. */
  #add(at, low, high) {
    this.#events.push({ at: Math.min(at, this.#until), low, high, rate: this.limit ?? 0 });
    return this.#events.at(-1);
  }
}

export function meterFor(definition) {
  return new ({ "sliding-window": Window, "token-bucket": Bucket }[definition.type] ?? Total)(definition);
}
