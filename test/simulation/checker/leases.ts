import { Keys } from "./keys.ts";
import { isRate, periodOf } from "./meters.ts";

const LEASE_MS = 1000;
/** A bucket's level is a fraction here. */
const ROUNDING = 1e-6;

const sum = (takes) => takes.reduce((total, { amount }) => total + amount, 0);

/**
 * Judges the account whose limits are leased, in true time and from what Workers let through. It keeps no books of
 * what is lent. The object's steps tell it only when a request was decided, a lease granted or a change made.
 */
export class LeasedLimits {
  #object;
  #verdict;
  /** By name: each limit, with its number in force and what has been admitted since its last reset. */
  #limits = new Map();
  /** Changes and admissions, in the order in which they were made. An admission counts once a Worker has seen it. */
  #timeline = [];
  #admissions = new Map();
  #grants = new Map();
  #changes = 0;
  #suspended = false;
  #keys = new Keys();

  constructor(verdict) {
    this.#verdict = verdict;
  }

  leased({ object, limits }) {
    this.#object = object;
    for (const definition of limits.definitions)
      this.#limits.set(definition.name, { definition, limit: definition.limit, takes: [], level: 0, levelAt: 0 });
  }

  step({ object, entries, time, clock }) {
    if (object !== this.#object) return;
    for (const { command, result } of entries) {
      const { op, id } = command;
      if (op === "check") this.#checkBooks(result.limits, clock);
      if (op === "admit" && result.outcome === "admitted" && !this.#admissions.has(id))
        this.#note(command, result, time, result.at);
      if (result.outcome !== "done") continue;
      if (op === "addKey") this.#keys.add(command.key);
      if (op === "lease" && !this.#grants.has(id))
        this.#grants.set(id, { ...result, time, changes: this.#changes, left: { ...result.amounts }, requests: 0 });
      if (op === "return" && this.#grants.has(id)) this.#checkReturn(command);
      if (op !== "configure" && op !== "changeKey" && op !== "reset") continue;
      this.#changes++;
      this.#suspended = command.patch?.suspended ?? this.#suspended;
      if (op === "changeKey") this.#keys.change(command, this.#verdict.books.get(object).now);
      this.#timeline.push({ change: command, time });
    }
  }

  leasedDecision({ command, decision, onLease, time }) {
    const { expect, faulty } = this.#verdict;
    expect(
      decision.outcome !== "unavailable" || faulty,
      "exact: with no fault, every request is decided",
      () => decision,
    );
    if (decision.outcome !== "admitted") return;
    if (onLease) {
      this.#checkLease(command, decision, time);
      this.#note(command, decision, time, decision.at + time - this.#grants.get(decision.mark.lease).time);
    }
    const admission = this.#admissions.get(command.id);
    expect(admission, "durable: an admission that a Worker saw is stored", () => command.id);
    admission.seen = true;
  }

  /** Only now is it known which of the object's admissions reached a Worker. */
  quiet() {
    for (const event of this.#timeline) {
      if (event.change) this.#change(event);
      else if (event.seen) for (const { name } of event.command.limits.definitions) this.#take(name, event);
    }
  }

  /** `clock` is the object's, which on a lease has run on from the grant. */
  #note(command, { at }, time, clock) {
    const isBarred = this.#suspended || !this.#keys.works(command.caller, clock);
    this.#verdict.expect(
      !isBarred,
      "changes: a suspended account or a secret that has ended is not admitted",
      () => command.id,
    );
    const admission = { command, at, time, seen: false };
    this.#admissions.set(command.id, admission);
    this.#timeline.push(admission);
  }

  #checkLease({ cost, limits }, { mark }, time) {
    const { expect } = this.#verdict;
    const grant = this.#grants.get(mark.lease);
    expect(grant, "durable: a lease that an isolate spends is stored", () => mark);
    const ageMs = time - grant.time;
    const detail = () => ({ lease: mark.lease, ageMs, ttlMs: grant.ttlMs, left: grant.left });
    expect(grant.changes === this.#changes, "changes: no lease is spent after a change", detail);
    const isInPeriod = (definition) => periodOf(grant.at + ageMs, definition) === periodOf(grant.at, definition);
    const isOpen = ageMs < Math.min(grant.ttlMs, LEASE_MS) && limits.definitions.every(isInPeriod);
    expect(isOpen, "exact: no lease is spent past its end", detail);
    grant.requests++;
    for (const unit in grant.left) grant.left[unit] -= cost[unit];
    expect(Math.min(...Object.values(grant.left)) >= 0, "exact: no lease is spent past its amount", detail);
  }

  #checkReturn({ id, used, requests }) {
    const grant = this.#grants.get(id);
    const isTrue = Object.keys(grant.left).every(
      (unit) => grant.amounts[unit] - grant.left[unit] === (used[unit] ?? 0),
    );
    const check = "accounted for: a lease comes back with what was admitted under it";
    this.#verdict.expect(isTrue && requests === grant.requests, check, () => ({ used, requests, grant }));
  }

  #change({ change: { patch, used = {} }, time }) {
    for (const { names, to } of patch?.overrides ?? []) {
      const meter = this.#limits.get(names[0]);
      refill(meter, time);
      meter.limit = to.limit ?? meter.definition.limit;
      // A bucket whose numbers fall is at worst empty.
      meter.level = Math.min(meter.level, meter.limit);
    }
    for (const name in used) Object.assign(this.#limits.get(name), { takes: [], level: 0 });
  }

  #take(name, { command: { id, cost }, at, time }) {
    const meter = this.#limits.get(name);
    const { definition, limit } = meter;
    const [amount, period] = [cost[definition.unit], periodOf(at, definition)];
    let total;
    if (definition.type === "token-bucket") {
      refill(meter, time);
      meter.level += amount;
      total = meter.level - ROUNDING;
    } else {
      meter.takes.push({ amount, period, time });
      while (meter.takes[0].time + definition.windowMs <= time) meter.takes.shift();
      total = sum(meter.takes.filter((take) => take.period === period));
    }
    const check = "exact: no leased limit is passed over any interval";
    this.#verdict.expect(total <= limit + (definition.overage ?? 0), check, () => ({ name, id, total, limit }));
  }

  /** Once all is quiet. A lease that never came back counts in full, so a fault may leave more than was admitted. */
  #checkBooks(meters, clock) {
    const { expect, faulty } = this.#verdict;
    for (const { name, used, held } of meters) {
      const { definition, takes } = this.#limits.get(name);
      const admitted = sum(takes.filter(({ period }) => period === periodOf(clock, definition)));
      const detail = () => ({ name, used, held, admitted });
      expect(held === 0 && (used === 0 || !isRate(definition)), "no leaks: nothing stays on lease", detail);
      if (isRate(definition)) continue;
      expect(used >= admitted, "durable: a leased quota counts all that was admitted", detail);
      if (!faulty) expect(used === admitted, "exact: with no fault, a leased quota ends at what was admitted", detail);
    }
  }
}

function refill(meter, time) {
  const { definition, limit, level, levelAt } = meter;
  if (definition.type !== "token-bucket") return;
  meter.level = Math.max(0, level - ((time - levelAt) * limit) / definition.windowMs);
  meter.levelAt = time;
}
