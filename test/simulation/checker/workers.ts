import { dayOf } from "./meters.ts";

/** A Worker tries for 25 s, in pauses of up to 4 s, and its last try may take 2 s more. */
const TRIES_MS = { least: 20_000, most: 35_000 };
const REPEAT_REFUSAL_MS = 1000;

/** Holds what Workers saw and meant against what the objects did. Each method takes the event of its name. */
export class Workers {
  #verdict;
  #deaths = new Map();
  #givenUp = new Set();
  /** What each Worker is owed by the time that all is quiet, unless it died or said that it gave up. */
  #promises = [];
  #began = new Map();
  #lastCosts = new Map();
  #refusals = new Map();
  #decided = new Set();
  #waited = new Set();
  #versions = new Map();
  #clockStepped = false;

  constructor(verdict) {
    this.#verdict = verdict;
  }

  step({ entries }) {
    for (const { command } of entries) if (command.op === "admit") this.#decided.add(command.id);
  }

  fault({ fault }) {
    this.#clockStepped ||= fault === "stepClockBack";
  }

  died({ isolate, time }) {
    this.#deaths.set(isolate, time);
  }

  gaveUp({ command, time }) {
    const id = command.id ?? command.admission?.id ?? JSON.stringify([command.target, command.cost]);
    this.#givenUp.add(id);
    const triedMs = time - (this.#began.get(id) ?? 0);
    this.#verdict.expect(triedMs >= TRIES_MS.least, "no leaks: a Worker keeps trying", () => triedMs);
  }

  waited({ object }) {
    this.#waited.add(object);
  }

  decision(event) {
    const { expect, books, faulty } = this.#verdict;
    const { object, command, decision, time, sentAt, timeoutMs } = event;
    const { id } = command;
    const { outcome } = decision;
    const stored = () => books.get(object)?.requests.get(id);
    this.#began.set(id, sentAt);
    expect(time - sentAt <= timeoutMs || this.#clockStepped, "closed: a decision comes by the deadline", () => event);
    expect(
      outcome !== "unavailable" || faulty || this.#isBetweenPeriods(decision, event),
      "exact: with no fault, every request is decided",
      () => decision,
    );
    if (outcome === "admitted") {
      const kept = () => (stored() ?? books.get(object).erased.get(id))?.cancelled === false;
      expect(kept(), "durable: an admission that a Worker saw is stored", () => id);
      this.#promises.push({ id, kept, check: "exact: an admission that a Worker saw is never cancelled" });
    } else {
      const check = "all or nothing: a request that was not let through spends nothing";
      this.#promise(event, id, check, () => !stored() || stored().cancelled || books.get(object).lostCancels.has(id));
    }
    if (outcome === "refused") this.#checkRefusal(event);
    // A new policy may lower a limit during the wait.
    const changed = this.#versions.get(object) !== command.limits.version;
    this.#versions.set(object, command.limits.version);
    if (this.#waited.delete(object) && !faulty && !changed) {
      expect(outcome === "admitted", "honest: a lone client that waits is admitted", () => decision);
    }
  }

  reported(event) {
    const { object, id, news } = event;
    const wasErased = () => this.#verdict.books.get(object).erased.has(id);
    if (wasErased()) return;
    const request = this.#verdict.books.get(object).requests.get(id);
    const priced = request.lines.filter(({ definition: { unit } }) => unit !== "requests" && news.cost);
    const estimate = (unit) => request.lines.find(({ definition }) => definition.unit === unit).amount;
    if (news.cost) this.#lastCosts.set(id, news.cost);
    // A later cost replaces this one, and has a promise of its own.
    const hasCost = ({ definition: { unit } }) => (request.heard.cost[unit] ?? estimate(unit)) === news.cost[unit];
    const kept = () =>
      (this.#lastCosts.get(id) !== news.cost || priced.every(hasCost)) &&
      (news.uncounted ?? []).every((name) => request.uncounted.includes(name)) &&
      (!request.hold || (news.declared ?? []).every((unit) => request.heard.declared.includes(unit))) &&
      (!news.hold || request.heard.hold?.open === news.hold.open) &&
      (!news.hold?.id || request.heard.hold.id === news.hold.id) &&
      (!news.ended || !request.hadSlot || request.ended);
    this.#promise(event, id, "no leaks: what a Worker reports is stored", () => wasErased() || kept());
  }

  released(event) {
    const id = JSON.stringify([event.command.target, event.command.cost]);
    const { acknowledged } = this.#verdict.books.get(event.object);
    this.#promise(event, id, "no leaks: what a Worker reports is stored", () => acknowledged.has(id));
  }

  answer(event) {
    const { object, command, result } = event;
    const { expect, books, faulty } = this.#verdict;
    expect(
      result.outcome !== "unavailable" || faulty || this.#isBetweenPeriods(result, event),
      "exact: with no fault, every request is decided",
      () => result,
    );
    if (result.outcome !== "done" || (command.op !== "deposit" && command.op !== "settle")) return;
    const subject = command.op === "deposit" ? [command.id, command.amount] : [command.target, command.cost];
    const stored = books.get(object).acknowledged.has(JSON.stringify(subject));
    expect(stored, "durable: an acknowledged deposit or settlement is stored", () => result);
  }

  quiet() {
    for (const { id, isolate, time, kept, check } of this.#promises) {
      const excused = this.#deaths.get(isolate) - time <= TRIES_MS.most || (isolate && this.#givenUp.has(id));
      this.#verdict.expect(excused || kept(), check, () => id);
    }
  }

  /** An account whose day has begun cannot report to an owner whose day has not. */
  #isBetweenPeriods({ cause }, { sentAt, time }) {
    const { skewMs } = this.#verdict;
    // Nor can it answer a recall meanwhile.
    return (
      skewMs > 0 &&
      /yet to begin|does not answer/.test(cause) &&
      dayOf(sentAt - skewMs / 2) !== dayOf(time + skewMs / 2)
    );
  }

  /** With no fault it holds already, so that a serial client never meets its own last request. */
  #promise({ isolate, time }, id, check, kept) {
    if (!this.#verdict.faulty) this.#verdict.expect(kept(), check, () => id);
    this.#promises.push({ id, isolate, time, kept, check });
  }

  /** An isolate may repeat an object's refusal for a second, while that refusal's wait lasts. */
  #checkRefusal(event) {
    const { isolate, route, command, decision, time } = event;
    const caller = `${isolate}/${command.caller?.key ?? event.object}/${route}`;
    const earlier = this.#refusals.get(caller) ?? [];
    if (this.#decided.has(command.id)) return this.#refusals.set(caller, [...earlier, event]);
    if (this.#clockStepped) return;
    const repeats = (first) =>
      time - first.sentAt < Math.min(REPEAT_REFUSAL_MS, first.decision.waitMs) &&
      time + decision.waitMs === first.time + first.decision.waitMs;
    const counted = command.limits.definitions.some(({ countRejected, penalty }) => countRejected || penalty);
    const check = "honest: an isolate repeats only a refusal that is still certain";
    this.#verdict.expect(!counted && earlier.some(repeats), check, () => decision);
  }
}
