import { periodEnd } from "./calendar.ts";
import { isAdmitted, lastDecided, rangeOf, stepsOf } from "./charges.ts";
import { cutsOf, mayHaveClosed } from "./closings.ts";
import { firstName, isRate, isShared, sum, UNLIMITED } from "./run.ts";
import { termsOf } from "./terms.ts";

/** A lease lasts a second, and a rate limit waits two more for it to come back. */
export const LEASE_MS = 1000;
const LAPSE_MS = 3000;
/** A team or the platform hears of a change within 2.5 s. The report may take a while to arrive. */
export const REPORT_MS = 3000;
/** A crash costs a bucket at most this much refill. */
const CRASH_MS = 1000;
/** Later than any history, and still a date. */
const LAST_DATE = Date.UTC(2100, 0);

const heldOf = ({ amount, held }) => (held ? amount : 0);
const usedOf = ({ amount, held }) => (held ? 0 : amount);

/** The last step that may have raised a request's cost by this moment. The first two steps are nothing and the estimate. */
function growthOf({ steps }, moment) {
  const raises = (step, index) => steps.slice(1, index).some(({ amount }) => amount < step.amount);
  return steps.length > 2 ? steps.findLast((step, index) => step.from <= moment && raises(step, index)) : undefined;
}

/**
 * One count of one limit, such as a key's daily quota. It knows the requests that were made under it, and gives the
 * least and the most that they can have come to. With one request at a time and no fault, the two are equal.
 */
class Counter {
  /** One for each request. Each may have been counted `from` one moment, and `last` at another. */
  uses = [];
  leases = [];

  constructor(run, limit, owner, key, value) {
    Object.assign(this, { run, limit, owner, key, object: owner });
    this.name = [limit.name, owner, key, value].filter(Boolean).join(" of ");
    const named = `${limit.name} ${key ?? ""}${value ?? ""}`;
    this.resets = isShared(limit) ? [] : run.executions(owner, named, ({ resets }) => resets?.includes(named));
    this.erasures = run.erasures(owner);
    this.cuts = cutsOf(run, this);
  }

  periodAt(at) {
    return Math.min(this.calendarEndAt(at), this.cuts.find((cut) => cut > at) ?? Infinity);
  }

  calendarEndAt(at) {
    return periodEnd(at, this.limit.period, this.run.accountOf(this.owner)?.billingDay);
  }

  /** The first and the last period that the counter may be in between two moments. Each goes by its end. */
  periods(from, to) {
    const { run, owner } = this;
    const [earliest, latest] = run.clock(owner, from, to);
    // A clock that steps back may date a later closing before this moment.
    const mayCloseLater = this.cuts.length > 0 && run.closings(owner).some((closing) => closing.to > from);
    const backMs = mayCloseLater ? run.steppedMs(owner, Infinity) - run.steppedMs(owner, to) : 0;
    return [this.periodAt(earliest - backMs), this.periodAt(latest)];
  }

  /** The first and the last of some periods, with those between them. */
  periodsFrom([first, last = first]) {
    return first >= last ? [first] : [first, ...this.periodsFrom([this.periodAt(first), last])];
  }

  terms(from, to, { version, object, caller } = {}) {
    return termsOf(this.run, this, { version, key: this.key, account: caller && object }, from, to);
  }

  add(admission) {
    const { run, limit } = this;
    const { object, from, decision, askedAt } = admission;
    const status = decision?.limits?.find(({ name }) => firstName(name) === limit.name);
    const lease =
      isAdmitted(admission) && !askedAt ? this.leases.find(({ id }) => id === decision.mark.lease) : undefined;
    const last = lastDecided(run, admission);
    const terms = this.terms(lease ? lease.from : from, last, admission);
    const copies = run.arrivalsOf(admission).length;
    // A rate limit in shadow counts only what it would have admitted.
    const isLeftOut = isRate(limit) && status?.shadow && status.over && copies < 2 && !isShared(limit);
    const steps = stepsOf(run, admission, limit).slice(0, isLeftOut ? 1 : undefined);

    const isForgotten = run
      .erasures(object)
      .concat(run.all("crash", object))
      .some((each) => (each.to ?? each.from) > from && each.from < last);
    const times = isAdmitted(admission) && copies < 2 ? [decision.at, decision.at] : run.clock(object, from, last);
    const periods = times.map((at) => this.periodAt(at));
    // A shared limit's own clock may have begun the next period already.
    if (isShared(limit)) periods[1] = Math.max(periods[1], this.periods(from, last)[1]);
    const use = { admission, status, lease, terms, steps, periods, from, last, amount: admission.cost[limit.unit] };
    // A crash may lose the id of a request that a busy bucket did not store, and an erasure loses every id.
    const mayRepeat = isForgotten && (limit.type === "token-bucket" || run.erasures(object).length > 0);
    use.times = mayRepeat ? Math.max(1, copies) : 1;
    // A balance in shadow runs up no debt, and nobody is told in time what a shared limit that cannot refuse has let by.
    const mayBeFree = terms.mayBeShadow || terms.size.most === UNLIMITED;
    use.isUncertain = isShared(limit)
      ? mayBeFree
      : limit.type === "balance"
        ? terms.mayBeUnbilled
        : isRate(limit) && terms.mayBeShadow && copies > 1;
    use.mayCountRefusal = limit.count_rejected && copies > 0 && (!isAdmitted(admission) || copies > 1 || status?.over);
    this.uses.push(use);
    return use;
  }

  /** A lease may count in full until it is back. One that comes back late may stay counted by a rate limit. */
  addLease(lease) {
    const { id, from, troubledAt, amounts, givenBackAt } = lease;
    const to = this.run.backAt(lease);
    const isInTime = !troubledAt && to < from + LAPSE_MS;
    const last = lastDecided(this.run, lease);
    const lapsesBy = last + LAPSE_MS + this.run.steppedMs(this.owner, Infinity);
    const until = isInTime || !isRate(this.limit) ? to : Infinity;
    const granted = this.run.arrivalsOf(lease).length > 0 ? (amounts[this.limit.unit] ?? 0) : 0;
    // What a late copy is granted anew, after an erasure, may be more than the first was.
    const amount = to > (lease.to ?? Infinity) ? UNLIMITED : granted;
    const periods = this.periods(from, last);
    this.leases.push({
      id,
      from,
      until,
      last: isInTime ? to : lapsesBy,
      amount,
      periods,
      // A late lease cannot come back to an account that has been erased meanwhile.
      isBack: to < Infinity && (isInTime || !this.erasures.some((erasure) => erasure.to > from && erasure.from < to)),
      isLost: !givenBackAt,
    });
  }

  /** What a request has counted between two moments, less what resets and erasures have wiped. */
  share(use, from, to, allResets = this.resets) {
    let { least, most } = rangeOf(use.steps, from, to);
    if (use.mayCountRefusal && use.from <= to) most = Math.max(most, use.amount) * (use.admission.troubledAt ? 2 : 1);
    for (const erasure of this.erasures) {
      if (erasure.from <= to && erasure.to > use.from) least = 0;
      if (erasure.isSure && erasure.to < from && erasure.from > use.last) most = 0;
    }
    const resets = allResets.filter((reset) => reset.from <= to && reset.to > use.from);
    if (resets.length > 0) {
      const wipes = resets.map((reset) => ({ ...reset, ...rangeOf(use.steps, reset.from, reset.to, usedOf) }));
      least = Math.max(0, least - Math.max(...wipes.map((wipe) => wipe.most)));
      const sure = wipes.findLast((wipe) => wipe.isSure && wipe.to < from && wipe.from > use.last);
      const latest = wipes.filter((wipe) => wipe.to >= sure?.from);
      if (sure) most = use.mayCountRefusal ? 0 : Math.max(0, most - Math.min(...latest.map((wipe) => wipe.least)));
    }
    return { least, most: most * use.times };
  }

  /**
   * The least that was counted all the time between two moments, in one period. With `overlapping`, that includes the
   * requests that were let through in that time. A rate limit is taken as it would be `aheadMs` later.
   */
  least(from, to, { period, aheadMs = 0, overlapping, isFinal, resets, only = () => true } = {}) {
    const { limit } = this;
    const now = Math.floor(to) + aheadMs + this.run.aheadMs(this.owner, to);
    const takes = [];
    for (const use of this.uses) {
      if (use.from > to) break;
      const decided = use.admission.to;
      if (
        !isAdmitted(use.admission) ||
        decided > to ||
        Math.floor(use.from) + (limit.type === "sliding-window" ? limit.windowMs : Infinity) <= now
      )
        continue;
      if ((decided > from && !overlapping?.(use)) || use.periods[0] !== period || use.periods[1] !== period) continue;
      // In the end a shared limit has heard of everything, but a rate in shadow counts only what it would have admitted.
      const isHeardOf = isFinal && isShared(limit) && !(isRate(limit) && use.terms.mayBeShadow);
      if ((use.isUncertain && !isHeardOf) || !only(use)) continue;
      if (this.erasures.length > 0 && mayHaveClosed(this.run, this, use.lease?.from ?? use.from, to)) continue;
      const { least } = this.share(use, Math.max(from, decided), to, resets);
      // A shared limit hears of an actual cost only after the response, and a lease is lent before that is known.
      takes.push({
        at: Math.floor(use.from),
        amount: isShared(limit) && !isFinal ? Math.min(least, use.amount) : least,
      });
    }
    return limit.type === "token-bucket" ? this.#leastInBucket(takes, to, now) : sum(takes, ({ amount }) => amount);
  }

  /** The most that may have been counted at any time between two moments, in any of these periods. */
  most(
    from,
    to,
    {
      periods: [first, final] = this.periods(from, to),
      aheadMs = 0,
      except,
      resets,
      leases = this.leases,
      only = () => true,
    } = {},
  ) {
    const { run, limit } = this;
    const now = Math.floor(from) + aheadMs - run.steppedMs(this.owner, to);
    const isInPeriod = ({ periods }) => periods[1] >= first && periods[0] <= final;
    const isOwed = limit.type === "balance" && !this.terms(from, to).mayBeUnbilled;
    const takes = [];
    for (const use of this.uses) {
      if (use.from > to) break;
      if (use === except || !isInPeriod(use) || !only(use)) continue;
      // What a balance admitted in shadow is no debt once it is enforced.
      if (isOwed && !use.terms.mayBeBilled)
        takes.push({ amount: rangeOf(use.steps, from, to, heldOf).most * use.times });
      else if (!isRate(limit)) takes.push({ amount: this.share(use, from, to, resets).most });
      else takes.push(this.#mostOfRate(use, from, to));
    }
    for (const lease of leases)
      if (lease.from <= to && lease.until >= from && isInPeriod(lease))
        takes.push({ at: lease.last, amount: lease.amount });
    if (limit.type === "token-bucket") return this.#mostInBucket(takes, from, to, now);
    return sum(takes, ({ at, amount }) => (Math.floor(at) + limit.windowMs <= now ? 0 : amount));
  }

  /** Each deposit, with the `tries` that may have made it, and the `reversals` that may have taken it back. */
  get deposits() {
    const { run, limit, owner } = this;
    if (limit.per !== "account") return [];
    return run.once(`deposits ${owner} ${limit.name}`, () => {
      const all = run.executions(owner, `deposits ${limit.name}`, ({ deposit }) => deposit?.limit === limit.name);
      const groups = Map.groupBy(all, ({ change: { deposit } }) => `${deposit.id} ${deposit.amount}`);
      return [...groups.values()].map((tries) => {
        const { deposit } = tries[0].change;
        const reversals = run.executions(owner, deposit.id, ({ reversal }) => reversal?.reverses === deposit.id);
        return { ...deposit, tries, reversals };
      });
    });
  }

  /**
   * What deposits have added in a period. `gains` is the most with no withdrawal, and `lasting` the least that the
   * period can count on also for its late costs.
   */
  deposited(from, to, period) {
    const { run, owner } = this;
    const total = { least: 0, most: 0, gains: 0, lasting: 0 };
    for (const { amount, endsAt, tries, reversals } of this.deposits) {
      const periodsOf = (each) => this.periods(each.from, each.to);
      const isKept = (each) =>
        !this.erasures.some((erasure) => erasure.isSure && erasure.from > each.to && erasure.to < from);
      const made = tries.filter((each) => each.from <= to && !each.repeated && isKept(each));
      const lastPeriodOf = (each) => (endsAt ? this.periodAt(Math.min(endsAt - 1, LAST_DATE)) : periodsOf(each)[1]);
      if (!made.some((each) => periodsOf(each)[0] <= period && lastPeriodOf(each) >= period)) continue;
      const isSafe = (each) => !this.erasures.some((erasure) => erasure.to > each.from && erasure.from <= to);
      const counts =
        tries.some((each) => each.isSure && each.to < from && isSafe(each)) &&
        made.every((each) => periodsOf(each).every((end) => end === period)) &&
        !mayHaveClosed(run, this, made[0].from, Math.min(to, run.whenShown(owner, period)[0] - 1)) &&
        !(this.erasures.length > 0 && mayHaveClosed(run, this, made[0].from, to));
      const mayBeOver = endsAt <= run.clock(owner, from, to)[1] || reversals.some((each) => each.from <= to);
      total.least += counts && !mayBeOver ? amount : Math.min(0, amount);
      total.lasting += counts && !endsAt && reversals.length === 0 ? amount : Math.min(0, amount);
      total.most += counts ? amount : Math.max(0, amount);
      total.gains += Math.max(0, amount);
    }
    return total;
  }

  /**
   * The most that a limit of this size may be with its deposits. Grants come on top of all that was used within an
   * earlier limit, so that they can be spent after it has fallen.
   */
  mostWithDeposits(size, from, to, period) {
    const { most, gains } = this.deposited(from, to, period);
    const highest = gains > 0 && this.limit.period ? Math.max(size, this.terms(0, to).size.most) : undefined;
    if (highest === undefined || highest + gains === size + most) return size + most;
    return Math.max(size + most, Math.min(highest, this.most(0, to, { periods: [period, period] })) + gains);
  }

  /** A rate limit dates a request when it hears of it, and what it costs on top when it hears of that. */
  #mostOfRate(use, from, to) {
    const growth = growthOf(use, to);
    const heardAt = Math.max(use.last, use.lease?.last ?? 0, growth ? Math.min(growth.by, to) : 0);
    const isRefunded = !growth && this.#refundsInFull(use);
    const isWiped = [...this.resets, ...this.erasures].some(
      (wipe) => wipe.isSure && wipe.to < from && wipe.from > heardAt,
    );
    const { most } = this.share(use, isRefunded || isWiped ? from : Math.min(from, use.from), to);
    // A cost that falls and rises again may be taken twice.
    const hasFallen = growth && use.steps.some((step, index) => index > 1 && step.amount < use.steps[index - 1].amount);
    const lateMs = isShared(this.limit) ? REPORT_MS : this.run.aheadMs(this.owner, heardAt);
    return { at: heardAt + lateMs, amount: hasFallen ? 2 * most : most };
  }

  /** An object's own window gives a refund in full. A bucket is sure to only if nothing else has happened meanwhile. */
  #refundsInFull(use) {
    const { run, limit } = this;
    if (isShared(limit) || this.leases.length > 0) return false;
    if (limit.type === "sliding-window") return true;
    const endOf = ({ last, steps }) => Math.max(last, steps.at(-1).by);
    const overlaps = (from, to) => from < endOf(use) && to > use.from;
    use.isAlone ??=
      run.firstFault > endOf(use) &&
      !this.uses.some((other) => other !== use && overlaps(other.from, endOf(other))) &&
      !run.all("change", this.owner).some(({ from, to }) => overlaps(from, to));
    return use.isAlone;
  }

  /** The numbers that a bucket may have had in the last `ms`, or somewhat longer. */
  #termsOfLast(ms, to, known) {
    const spanMs = 4 ** Math.ceil(Math.log2(Math.max(ms, 16)) / 2);
    if (!known.has(spanMs)) known.set(spanMs, this.terms(to - spanMs - 1, to));
    return known.get(spanMs);
  }

  /** Over any interval, a bucket has in use at least what was taken less what has refilled. Lower numbers forgive. */
  #leastInBucket(takes, to, now) {
    const known = new Map();
    let [taken, level] = [0, 0];
    for (const { at, amount } of takes.toReversed()) {
      taken += amount;
      const { limit, size } = this.#termsOfLast(to - at, to, known);
      const left = taken - (limit.most * (now - at)) / this.limit.windowMs;
      const forgiven = size.least < size.most ? Math.max(0, taken - size.least) : 0;
      level = Math.max(level, left - forgiven);
    }
    return level;
  }

  /** The refill that a crash costs is missed when the object next looks at the bucket. An unlimited one misses none. */
  #costOfCrash(crashedAt, to) {
    const steppedMs = this.run.steppedMs(this.owner, to);
    const next = this.uses.find((use) => use.from > crashedAt + 1 + steppedMs && use.status && use.admission.askedAt);
    const { limit, size } = this.terms(crashedAt - 10 * CRASH_MS, crashedAt);
    const amount = size.least === UNLIMITED ? 0 : (limit.most * (CRASH_MS + steppedMs)) / this.limit.windowMs;
    return { at: Math.min(to, next?.last ?? to), amount };
  }

  #mostInBucket(takes, from, to, now) {
    const { run, limit, owner } = this;
    const known = new Map();
    const crashes = run.crashes(owner, this.uses[0]?.from ?? to, to).map(({ from: at }) => this.#costOfCrash(at, to));
    let [taken, level] = [0, 0];
    for (const { at, amount } of [...takes, ...crashes].filter((take) => take.amount > 0).sort((a, b) => b.at - a.at)) {
      taken += amount;
      const refill = this.#termsOfLast(to - Math.min(at, from), to, known).limit.least;
      level = Math.max(level, taken - (refill * Math.max(0, now - Math.floor(at))) / limit.windowMs);
    }
    // A bucket whose numbers fall is at worst empty. Only a cost above its estimate puts it in debt.
    const mayOwe = isShared(limit) || limit.lease || crashes.length > 0 || this.uses.some((use) => growthOf(use, to));
    return mayOwe ? level : Math.min(level, this.terms(from, to).size.most);
  }
}

/** Every counter of a run, and what each request has to do with them. */
export class Counters {
  #run;
  #all = new Map();
  /** By admission, each of its limits' `counter` and `use`. */
  lines = new Map();

  constructor(run) {
    this.#run = run;
    const admissions = run.all("admission");
    for (const lease of run.all("lease")) {
      const like = admissions.find(({ object, label }) => object === lease.object && label === lease.label);
      for (const limit of run.limitsOf(like)) this.of(limit, lease.object).addLease(lease);
    }
    for (const admission of admissions) {
      const lines = run.limitsOf(admission).map((limit) => {
        const owner = { team: `team:${admission.caller && run.teamOf(admission)}`, platform: "platform" }[limit.per];
        const counter = this.of(limit, owner ?? admission.object, admission.caller?.key, admission.value);
        return { counter, use: counter.add(admission) };
      });
      this.lines.set(admission, lines);
    }
  }

  get all() {
    return [...this.#all.values()];
  }

  of(limit, owner, key, given) {
    const value = limit.by && given;
    const own = limit.per === "key" ? key : undefined;
    const name = `${limit.name} ${owner} ${own} ${value}`;
    if (!this.#all.has(name)) this.#all.set(name, new Counter(this.#run, limit, owner, own, value));
    return this.#all.get(name);
  }
}
