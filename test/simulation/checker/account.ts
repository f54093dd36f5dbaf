import { HistoryBooks } from "./history.ts";
import { Keys } from "./keys.ts";
import { isRate, UNLIMITED } from "./meters.ts";
import { Request } from "./request.ts";
import { changeOverrides, Terms } from "./terms.ts";

const USAGE = "durable: usage is what the history adds up to";
/** For this long a Worker may still repeat or cancel a command. */
const RECENT_MS = 60_000;
/** These teach their definitions whatever their answer is. A request does once it is past its key and a suspension. */
const TEACHING_OPS = ["addKey", "changeKey", "configure", "reset", "deposit"];
const isFiniteShare = ({ object, limit, definition }) => object && limit !== UNLIMITED && !definition.shadow;
const isOver = (limits, name) => limits.some((limit) => limit.name === name && limit.over);
const sameCost = (a, b) => Object.keys({ ...a, ...b }).every((unit) => a[unit] === b[unit]);

/** The books of one life of an account or an address. Each method that is named after a command checks its result and applies it. */
export class AccountBooks extends HistoryBooks {
  requests = new Map();
  /** Every deposit and settlement that the object has answered, and the requests of its earlier lives. */
  acknowledged = new Set();
  erased = new Map();
  /** Ids whose cancel went with an earlier life. An admission that comes later still is a new request. */
  lostCancels = new Set();
  #life = 0;
  #deposits = new Map();
  #terms = new Terms();
  #keys = new Keys();
  #open = new Set();
  #blocked = new Set();
  #countedRefusals = new Set();
  #names = new Map();

  /** What has ended since the step `before`. */
  expire(before) {
    for (const meter of this.meters.values())
      meter.close?.(before, this.now, (at) => {
        const definition = this.#terms.newest(meter.definition);
        return { limit: this.#terms.limit(definition, meter.key, at) };
      });
    for (const request of this.#open) {
      const lostSlot = request.expire(this.now);
      this.verdict.expect(!lostSlot || this.verdict.faulty, "exact: a live request keeps its slot", () => request.id);
      this.#post(request);
    }
    for (const [name, { until }] of this.#names) if (until <= this.now) this.#names.delete(name);
  }

  teach({ op, limits }) {
    // The directory may announce a policy to an account that has been erased since it was listed.
    if (TEACHING_OPS.includes(op) || (op === "adopt" && this.#terms.keys.size > 0)) this.#terms.teach(limits);
  }

  /** Slots and holds end as the erasure begins, whether or not it gets further. */
  erase(_, { outcome }) {
    for (const request of this.#open) {
      request.expire(Infinity);
      this.#post(request);
    }
    this.isErased ||= outcome === "done";
  }

  /** The rows are gone. Gives the books of the next life. */
  cleared() {
    const { now } = this;
    const inUse = [...this.meters.values()].filter(
      (meter) => meter.usage(now).low > 0 || meter.penalty?.isOver(now) === false,
    );
    const recent = [...this.requests.values()].filter(({ at }) => now - at < RECENT_MS);
    const isAsNew = this.name.startsWith("ip:") && inUse.length === 0 && recent.length === 0;
    const left = () => [...inUse.map(({ definition }) => definition.name), ...recent.map(({ id }) => id)];
    if (!this.isErased)
      this.verdict.expect(isAsNew, "durable: an address deletes itself only when as good as new", left);
    const next = new AccountBooks(this.name, this.verdict);
    next.#life = this.#life + 1;
    next.lostCancels = new Set([...this.lostCancels, ...(this.isErased ? this.#blocked : [])]);
    return Object.assign(next, {
      acknowledged: this.acknowledged,
      erased: new Map([...this.erased, ...this.requests]),
    });
  }

  admit(command, result) {
    const { expect } = this.verdict;
    const { id, caller } = command;
    const { outcome } = result;
    const unknown = caller !== undefined && !this.#keys.works(caller, this.now);
    const check = "changes: a secret works until its key, its grace or its account ends";
    expect(unknown === (outcome === "unauthorized"), check, () => ({ caller, result }));
    if (unknown) return;
    const suspended = this.#terms.profile.suspended === true;
    if (outcome !== "wait" && outcome !== "unavailable") {
      expect(suspended === (outcome === "suspended"), "changes: a suspension holds at once", () => result);
    }
    if (outcome === "suspended") this.days.count(this.placeOf(command), "refused", 1);
    if (suspended) return;
    this.#terms.teach(command.limits);
    const lines = this.#lines(command);
    const shared = lines.filter(({ object }) => object);
    if (outcome === "report") {
      const isNeeded = shared.some((line) => line.object === result.owner && isFiniteShare(line));
      expect(isNeeded, "isolated: only a finite shared limit is asked first", () => result);
    }
    this.verdict.shared.decide(`${id}/${this.#life}`, shared, result, this.now);
    if (outcome !== "admitted" && outcome !== "refused") return;

    const own = lines.filter(({ meter }) => meter);
    if (!this.#isRepeat(id, own, result)) {
      this.checkDecision(own, result);
      if (outcome === "admitted") this.#take(command, lines, result);
      else this.#refuse(command, own, result);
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

  update(command, result) {
    const { admission, before, after } = command;
    const request = this.requests.get(admission.id);
    if (!request && this.erased.has(admission.id)) return;
    this.verdict.expect(request, "durable: an admission that a Worker saw is stored", () => command.admission.id);
    if (!request.update(command, this.now)) return;
    for (const { meter, definition } of after.hasStatus && !before.hasStatus ? request.lines : [])
      if (definition.countOn) meter.penalty?.answered(request.id, !after.uncounted.includes(definition.name), this.now);
    const id = after.hold?.id;
    if (id !== undefined && !request.named) {
      request.named = true;
      this.#post(request);
      const name = `${request.hold.kind}/${id}`;
      const known = this.#names.get(name);
      if (!known?.request) this.#names.set(name, { request });
      const retryOf = request.settled ? undefined : known?.request?.id;
      this.verdict.expect(result.retryOf === retryOf, "once: a refund as a retry is told", () => ({ retryOf, result }));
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
    if (!request || request.cancelled) return;
    this.days.count(request.place, "admitted", -1, !this.#mayBeForgotten(request));
    request.cancel();
    this.#post(request);
  }

  settle({ target, cost, waitMs, release }, result) {
    const name = `${target.kind}/${target.id}`;
    const known = this.#names.get(name);
    const request = target.requestId ? this.requests.get(target.requestId) : known?.request;
    const earlier = request ? request.settled : known?.releasedAt === undefined && known?.cost;
    let expected = request ? "settled" : "waiting";
    if (!request && this.erased.has(target.requestId)) expected = "missing";
    else if (earlier) expected = sameCost(earlier, cost) ? expected.replace("settled", "repeated") : "conflict";
    else if (request) {
      request.settle(cost);
      this.#post(request);
    } else this.#names.set(name, { cost, until: this.now + waitMs, releasedAt: release && this.now });
    this.acknowledged.add(JSON.stringify([target, cost]));
    const status = result.status ?? result.reason;
    // Settling a refunded retry at nothing changes nothing, whichever way it is answered.
    if (request?.isRetry && status === "repeated" && !Object.values(cost).some(Boolean)) return;
    this.verdict.expect(status === expected, "once: a settlement counts once", () => ({ expected, result }));
  }

  deposit({ limits, id, name, amount }, result) {
    const known = this.#deposits.get(id);
    const conflicts = known && (known.name !== name || known.amount !== amount);
    const right = conflicts ? result.reason === "conflict" : result.repeated === (known !== undefined);
    this.verdict.expect(right, "once: a deposit counts once", () => ({ known, result }));
    if (conflicts) return;
    const definition = this.#terms.definitions(limits).find((each) => each.name === name);
    if (!known) this.#meter(definition).deposit(this.now, amount);
    this.#deposits.set(id, { name, amount });
    this.acknowledged.add(JSON.stringify([id, amount]));
    const limit = this.#terms.limit(definition, undefined, this.now);
    this.checkShown(this.meter(definition), result.meter, USAGE, limit);
  }

  reset({ limits, used, key }) {
    for (const definition of this.#terms.definitions(limits)) {
      if (used[definition.name] === undefined) continue;
      const meter = this.#meter(definition, key);
      meter.reset(this.now, used[definition.name]);
      meter.penalty?.lift();
    }
  }

  addKey({ key }) {
    this.#keys.add(key);
    this.#terms.addKey(key);
  }

  changeKey(command, result) {
    const { id, limits, overrides, rotate } = command;
    const isPossible = rotate ? this.#keys.works({ key: id }, this.now) : this.#keys.has(id);
    const check = "changes: any key can be changed, and one that works can be rotated";
    this.verdict.expect(isPossible === (result.outcome === "done"), check, () => result);
    if (!isPossible) return;
    this.#keys.change(command, this.now);
    changeOverrides(this.#terms.keys.get(id).overrides, overrides);
    for (const definition of overrides ? this.#terms.definitions(limits) : [])
      if (definition.per === "key") this.#meter(definition, id);
    this.view(command, result.key, id);
  }

  learn({ terms }) {
    this.#terms.learn(terms);
  }

  configure({ limits, patch }) {
    this.#terms.configure(patch, this.now);
    for (const definition of this.#terms.definitions(limits)) if (definition.per !== "key") this.#meter(definition);
    this.#retunePeriods();
  }

  adopt() {
    this.#retunePeriods();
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

  #retunePeriods() {
    for (const meter of this.meters.values())
      if (meter.isOpen?.(this.now)) this.#meter(this.#terms.newest(meter.definition), meter.key);
  }

  #meter(definition, key) {
    const until = this.#terms.until(definition, key, this.now);
    const meter = this.meter(definition, this.#terms.limit(definition, key, this.now), key, until);
    meter.billingDay = this.#terms.profile.billingDay;
    meter.overage = this.#terms.overage(definition, key, this.now);
    return meter;
  }

  #lines({ limits, cost, caller: { key } = {} }) {
    const team = this.#terms.keys.get(key)?.team;
    return this.#terms.definitions(limits).flatMap((definition) => {
      const { per, unit } = definition;
      const line = { definition, amount: cost[unit] };
      if (per !== "team" && per !== "platform") return { ...line, meter: this.#meter(definition, key) };
      if (per === "team" && !team) return [];
      return {
        ...line,
        object: per === "team" ? `team:${team}` : per,
        limit: this.#terms.limit(definition, key, this.now),
        special: this.#terms.special(definition, key, this.now),
        version: this.#terms.versionOf(definition),
      };
    });
  }

  #isRepeat(id, own, result) {
    if (this.#countedRefusals.has(id) && result.outcome === "refused") return true;
    const known = this.requests.get(id);
    if (!known) return false;
    const forgotten = this.#mayBeForgotten(known);
    if (forgotten && result.at !== known.at) return false;
    // Within one millisecond, a second take and a remembered one have the same answer.
    if (forgotten && known.at === this.now) {
      for (const { meter, amount } of own) meter.mayHaveTaken(this.now, amount);
      this.days.count(known.place, "admitted", 1, false);
    }
    const same = result.outcome === "admitted" && result.at === known.at && !known.cancelled;
    this.verdict.expect(same, "once: a repeated admission has the same answer", () => result);
    return true;
  }

  /** A take that a bucket had stored ahead has no stored id, so a crash costs that request. */
  #mayBeForgotten({ restarts, lines }) {
    return (
      restarts < this.restarts && lines.every(({ meter, definition }) => !meter || definition.type === "token-bucket")
    );
  }

  #take(command, lines, { limits }) {
    const { expect } = this.verdict;
    const { id } = command;
    expect(!this.#blocked.has(id), "all or nothing: a cancel blocks its admission", () => id);
    const request = new Request(command, lines, this.now);
    for (const { meter, definition } of lines.filter(({ meter }) => meter)) {
      const { name, shadow, countOn } = definition;
      // A rate limit in shadow counts only what it would have admitted.
      if (shadow && isRate(definition) && isOver(limits, name)) request.uncounted.push(name);
      if (countOn) meter.penalty?.admitted(id, this.now);
    }
    request.restarts = this.restarts;
    request.place = this.placeOf(command);
    this.days.count(request.place, "admitted", 1);
    request.take = this.requests.has(id) ? `${id}/${this.restarts}` : id;
    this.requests.set(id, request);
    this.#post(request);
  }

  #refuse(command, own, result) {
    const { id } = command;
    this.days.count(this.placeOf(command), "refused", 1);
    for (const { meter, definition, amount } of own) {
      if (isOver(result.limits, definition.name) && meter.penalty?.refused(this.now)) this.#countedRefusals.add(id);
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
      else this.verdict.shared.set(`${request.id}/${this.#life}`, line, share);
    }
    this.days.charge(request.take, request.place, request.charged);
    if (request.isOpen) this.#open.add(request);
    else this.#open.delete(request);
  }
}
