import { Books } from "./books.ts";
import { UNLIMITED } from "./meters.ts";
import { Request } from "./request.ts";
import { Terms } from "./terms.ts";

const USAGE = "durable: usage is what the history adds up to";
const isFiniteShare = ({ object, limit }) => object && limit !== UNLIMITED;
const sameCost = (a, b) => Object.keys({ ...a, ...b }).every((unit) => a[unit] === b[unit]);

/** An account's books. Each method that is named after a command checks its result and applies it. */
export class AccountBooks extends Books {
  requests = new Map();
  deposits = new Map();
  /** Every settlement that the object has answered. */
  settlements = new Set();
  #terms = new Terms();
  #open = new Set();
  #blocked = new Set();
  #countedRefusals = new Set();
  #names = new Map();

  expire() {
    for (const request of this.#open) {
      const lostSlot = request.expire(this.now);
      this.verdict.expect(!lostSlot || this.verdict.faulty, "exact: a live request keeps its slot", () => request.id);
      this.#post(request);
    }
    for (const [name, { until }] of this.#names) if (until <= this.now) this.#names.delete(name);
  }

  admit(command, result) {
    const { expect } = this.verdict;
    const { id } = command;
    const { outcome } = result;
    const suspended = this.#terms.profile.suspended === true;
    if (outcome !== "wait" && outcome !== "unavailable") {
      expect(suspended === (outcome === "suspended"), "changes: a suspension holds at once", () => result);
    }
    if (suspended) return;
    const lines = this.#lines(command);
    const shared = lines.filter(({ object }) => object);
    if (outcome === "report") {
      const isNeeded = shared.some((line) => line.object === result.owner && isFiniteShare(line));
      expect(isNeeded, "isolated: only a finite shared limit is asked first", () => result);
    }
    this.verdict.shared.decide(id, shared, result, this.now);
    if (outcome !== "admitted" && outcome !== "refused") return;

    const own = lines.filter(({ meter }) => meter);
    if (!this.#isRepeat(id, own, result)) {
      this.checkDecision(own, result);
      if (outcome === "admitted") this.#take(command, lines);
      else this.#refuse(id, own, result);
    }
    for (const { meter, definition } of own) {
      const shown = result.limits.find(({ name }) => name === definition.name);
      this.checkShown(
        meter,
        shown,
        outcome === "refused" ? "all or nothing: after a refusal, usage is what the history adds up to" : USAGE,
      );
    }
  }

  update(command) {
    const request = this.requests.get(command.admission.id);
    this.verdict.expect(request, "durable: an admission that a Worker saw is stored", () => command.admission.id);
    if (!request.update(command, this.now)) return;
    const id = command.after.hold?.id;
    if (id !== undefined && !request.named) {
      request.named = true;
      const name = `${request.hold.kind}/${id}`;
      const known = this.#names.get(name);
      if (!known?.request) this.#names.set(name, { request });
      // A release waits only for a hold that was admitted before it.
      if (known?.request && !request.settled) request.refundAsRetry();
      else if (known && !request.settled && !(known.releasedAt <= request.at)) request.settle(known.cost);
    }
    this.#post(request);
  }

  renew({ id }) {
    this.requests.get(id)?.renew(this.now);
  }

  cancel({ id }) {
    this.#blocked.add(id);
    const request = this.requests.get(id);
    request?.cancel();
    if (request) this.#post(request);
  }

  settle({ target, cost, waitMs, release }, result) {
    const name = `${target.kind}/${target.id}`;
    const known = this.#names.get(name);
    const request = target.requestId ? this.requests.get(target.requestId) : known?.request;
    const earlier = request ? request.settled : known?.releasedAt === undefined && known?.cost;
    let expected = request ? "settled" : "waiting";
    if (earlier) expected = sameCost(earlier, cost) ? expected.replace("settled", "repeated") : "conflict";
    else if (request) {
      request.settle(cost);
      this.#post(request);
    } else this.#names.set(name, { cost, until: this.now + waitMs, releasedAt: release && this.now });
    this.settlements.add(JSON.stringify([target, cost]));
    const status = result.status ?? result.reason;
    // Settling a refunded retry at nothing changes nothing, whichever way it is answered.
    if (request?.isRetry && status === "repeated" && !Object.values(cost).some(Boolean)) return;
    this.verdict.expect(status === expected, "once: a settlement counts once", () => ({ expected, result }));
  }

  deposit({ limits, id, name, amount }, result) {
    const known = this.deposits.get(id);
    const conflicts = known && (known.name !== name || known.amount !== amount);
    const right = conflicts ? result.reason === "conflict" : result.repeated === (known !== undefined);
    this.verdict.expect(right, "once: a deposit counts once", () => ({ known, result }));
    if (conflicts) return;
    const meter = this.#meter(this.#terms.definitions(limits).find((definition) => definition.name === name));
    if (!known) meter.deposit(this.now, amount);
    this.deposits.set(id, { name, amount });
    this.checkShown(meter, result.meter, USAGE);
  }

  addKey({ key }) {
    this.#terms.keys.set(key.id, key);
  }

  learn({ terms }) {
    this.#terms.learn(terms);
  }

  configure({ limits, patch }) {
    this.#terms.configure(patch);
    for (const definition of this.#terms.definitions(limits)) if (definition.per !== "key") this.#meter(definition);
  }

  view({ limits }, { meters }, key) {
    for (const definition of this.#terms.definitions(limits)) {
      if ((definition.per === "key") !== (key !== undefined)) continue;
      // Looking changes nothing, so a bucket goes on refilling by the numbers that it last had.
      const limit = this.#terms.limit(definition, key, this.now);
      const meter = this.meter(definition, undefined, key);
      meter.billingDay = this.#terms.profile.billingDay;
      const shown = meters.find(({ name }) => name === definition.name);
      this.checkShown(meter, shown, USAGE, limit);
    }
  }

  keys(command, { items }) {
    for (const key of items) this.view(command, key, key.id);
  }

  #meter(definition, key) {
    const meter = this.meter(definition, this.#terms.limit(definition, key, this.now), key);
    meter.billingDay = this.#terms.profile.billingDay;
    return meter;
  }

  #lines({ limits, cost, caller: { key } }) {
    const { team } = this.#terms.keys.get(key);
    return this.#terms.definitions(limits, true).flatMap((definition) => {
      const { per, unit } = definition;
      const line = { definition, amount: cost[unit] };
      if (per === "account" || per === "key") return { ...line, meter: this.#meter(definition, key) };
      if (per === "team" && !team) return [];
      return {
        ...line,
        object: per === "team" ? `team:${team}` : per,
        limit: this.#terms.limit(definition, key, this.now),
      };
    });
  }

  #isRepeat(id, own, result) {
    if (this.#countedRefusals.has(id) && result.outcome === "refused") return true;
    const known = this.requests.get(id);
    if (!known) return false;
    // A take that a bucket had stored ahead has no stored id, so a crash costs that request.
    const forgotten =
      known.restarts < this.restarts && own.every(({ definition }) => definition.type === "token-bucket");
    if (forgotten && result.at !== known.at) return false;
    // Within one millisecond, a second take and a remembered one have the same answer.
    if (forgotten && known.at === this.now) for (const { meter, amount } of own) meter.mayHaveTaken(this.now, amount);
    const same = result.outcome === "admitted" && result.at === known.at && !known.cancelled;
    this.verdict.expect(same, "once: a repeated admission has the same answer", () => result);
    return true;
  }

  #take(command, lines) {
    const { expect } = this.verdict;
    const { id } = command;
    expect(!this.#blocked.has(id), "all or nothing: a cancel blocks its admission", () => id);
    const request = new Request(command, lines, this.now);
    request.restarts = this.restarts;
    request.take = this.requests.has(id) ? `${id}/${this.restarts}` : id;
    this.requests.set(id, request);
    this.#post(request);
  }

  #refuse(id, own, result) {
    for (const { meter, definition, amount } of own) {
      if (!definition.countRejected || amount > meter.limit) continue;
      meter.countRefusal(this.now, amount);
      this.#countedRefusals.add(id);
    }
    this.checkWait(own, result);
  }

  #post(request) {
    for (const line of request.lines) {
      const share = request.share(line.definition);
      if (line.meter) line.meter.set(request.take, this.now, share.amount, share.held);
      else this.verdict.shared.set(request.id, line, share);
    }
    if (request.isOpen) this.#open.add(request);
    else this.#open.delete(request);
  }
}
