import { isBilled, isRate } from "./meters.ts";

/** An admitted request, and what docs/charging.md says that it costs as things happen to it. */
export class Request {
  cancelled = false;
  ended = false;
  uncounted = [];
  /** The cost that a settlement gave. */
  settled;
  /** All that the Worker's updates have said, whether or not it changed the charge. */
  heard = { cost: {}, declared: [] };
  #estimate;
  #cost;
  /** Its cost when its hold ran out, until something more is heard. */
  #lapsed;
  /** Its hold has run out once, which frees pending amounts and capacity for good. */
  #ranOut = false;
  #step = 0;
  #slotsUntil = new Map();

  /** A line is `{ definition, meter }`. A shared limit's meter is not here. */
  constructor({ id, cost, hold }, lines, now) {
    this.id = id;
    this.at = now;
    this.lines = lines;
    this.#estimate = this.#cost = cost;
    this.hold = hold && { ...hold, open: true, expiresAt: now + hold.ttlMs, answered: false };
    for (const { definition } of lines) {
      const isSlot = definition.type === "concurrency" || (definition.type === "capacity" && !hold);
      if (isSlot) this.#slotsUntil.set(definition, now + definition.ttlMs);
      this.hadSlot ||= isSlot;
    }
  }

  get hasSlot() {
    return this.#slotsUntil.size > 0;
  }

  get isOpen() {
    return this.hasSlot || this.hold?.open === true;
  }

  /** How much of a limit it has now, and whether that is held. */
  share(definition) {
    const { name, unit } = definition;
    const estimate = this.#estimate[unit];
    if (this.cancelled || this.uncounted.includes(name)) return { amount: 0, held: false };
    if (isRate(definition)) return { amount: unit === "requests" ? estimate : this.#cost[unit], held: false };
    if (this.#slotsUntil.has(definition)) return { amount: estimate, held: false };
    const held =
      this.hold?.open === true && (isBilled(definition) || (definition.type !== "concurrency" && !this.#ranOut));
    return { amount: isBilled(definition) || held ? this.#cost[unit] : 0, held };
  }

  /** By unit, what it has been charged, however many limits count that. A rate's count of requests is no cost. */
  get charged() {
    const charged = {};
    for (const { definition } of this.hold?.open ? [] : this.lines) {
      const { unit } = definition;
      if (isBilled(definition) || (isRate(definition) && unit !== "requests"))
        charged[unit] = Math.max(charged[unit] ?? 0, this.share(definition).amount);
    }
    return charged;
  }

  /** Tells whether a slot ran out. */
  expire(now) {
    const slots = this.#slotsUntil.size;
    for (const [definition, until] of this.#slotsUntil) if (until <= now) this.#slotsUntil.delete(definition);
    if (this.hold?.open && this.hold.expiresAt <= now) {
      this.hold.open = false;
      this.#ranOut = true;
      this.#lapsed = this.#cost;
      if (this.hold.onExpiry === "refund") this.#cost = this.#nothing();
    }
    return this.#slotsUntil.size < slots;
  }

  renew(now) {
    for (const definition of this.#slotsUntil.keys()) this.#slotsUntil.set(definition, now + definition.ttlMs);
  }

  cancel() {
    this.cancelled = true;
    this.hold = undefined;
    this.#slotsUntil.clear();
  }

  /** Tells whether the update was news. */
  update({ step, after }, now) {
    if (step <= this.#step) return false;
    this.#step = step;
    const { hold } = this;
    const { cost } = after;
    Object.assign(this.heard.cost, cost);
    this.heard.hold = after.hold;
    this.heard.declared = after.declared ?? [];
    this.uncounted = [...this.uncounted, ...after.uncounted];
    if (after.ended) {
      this.ended = true;
      this.#slotsUntil.clear();
    }
    // A hold that ran out before the origin accepted the work is held again.
    if (this.#lapsed && !hold.answered && after.hold?.open) hold.open = true;
    const closedAfterAnswer = hold && !hold.open && hold.answered;
    if (!this.settled && !closedAfterAnswer) {
      this.#cost = { ...this.#cost, ...cost };
      this.#lapsed = undefined;
    }
    if (hold && after.hold) {
      if (!hold.answered) hold.expiresAt = now + hold.ttlMs;
      hold.open &&= after.hold.open;
      hold.answered = after.hold.open;
    }
    return true;
  }

  /** Units left out keep their estimate. With none, a later settlement may still name the cost. */
  settle(cost) {
    if (Object.keys(cost).length > 0) this.settled = cost;
    this.#cost = { ...this.#cost, ...this.#lapsed, ...cost };
    this.#lapsed = undefined;
    if (this.hold) this.hold.open = false;
  }

  /** The origin gave it the id of an earlier hold. A cost that the origin named itself is charged all the same. */
  refundAsRetry() {
    this.isRetry = true;
    const declared = this.heard.declared.map((unit) => [unit, this.heard.cost[unit]]);
    this.settle({ ...this.#nothing(), ...Object.fromEntries(declared) });
  }

  #nothing() {
    return Object.fromEntries(Object.keys(this.#cost).map((unit) => [unit, 0]));
  }
}
