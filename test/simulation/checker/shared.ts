import { isRate, periodOf, UNLIMITED } from "./meters.ts";
import { changeOverrides } from "./terms.ts";

/** How long a change may be on its way to a shared object: with the reply waiting for it, and without. */
const PROMPT_MS = 300;
const LAZY_MS = 3000;
/** Clocks step back by a few seconds at most, so only this near a period's end can objects disagree on the period. */
const STEPS_MS = 30_000;
const DAY_MS = 86_400_000;

const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);

/**
 * Judges the limits of teams and the platform from what all accounts admitted. It knows nothing of loans.
 * A use is one request's part in one such limit, from the moment that its account first saw it.
 */
export class SharedLimits {
  #verdict;
  /** By object and limit, each by request id. */
  #uses = new Map();
  /** By object and limit, the newest definition that any account has been asked under, or the team configured under. */
  #newest = new Map();
  /** The team's overrides as it has them itself, which its accounts learn later. */
  #overrides = {};
  #sequence = 0;

  constructor(verdict) {
    this.#verdict = verdict;
  }

  step({ object, entries }) {
    for (const { command, result } of object.startsWith("team:") ? entries : []) {
      if (command.op !== "configure" || result.outcome !== "done") continue;
      changeOverrides(this.#overrides, command.patch.overrides);
      for (const definition of command.limits.definitions) this.#teach(object, definition, command.limits.version);
    }
  }

  /** An account has looked at a request. `lines` are its shared ones. */
  decide(id, lines, result, accountTime) {
    const { time } = this.#verdict;
    for (const line of lines) {
      const { object, definition, amount } = line;
      const numbers = this.#numbersFor(line);
      const uses = this.#usesOf(object, definition);
      if (uses.get(id)?.admitted) continue;
      const use = uses.get(id) ?? { seen: ++this.#sequence, seenAt: time, amounts: [] };
      // The numbers may change while a request waits, and it may be decided by either.
      const limits = [numbers, use.limit ?? [], use.lowest ?? []].flat();
      Object.assign(use, {
        limit: Math.max(...limits),
        lowest: Math.min(...limits),
        amount,
        accountTime,
        lastAt: time,
      });
      uses.set(id, use);
      if (result.outcome === "refused" && result.by === definition.name)
        this.#checkRefusal(use, [...uses.values()], definition);
      if (result.outcome !== "admitted") continue;
      Object.assign(use, { admitted: ++this.#sequence, least: amount });
      if (use.limit !== UNLIMITED) this.#checkAdmission(use, [...uses.values()], definition);
    }
  }

  /** A request's part has changed. */
  set(id, { object, definition }, { amount, held }) {
    const use = this.#usesOf(object, definition).get(id);
    use.amounts.push({ at: this.#verdict.time, amount, held });
    use.least = Math.min(use.least, amount);
  }

  /** Once all is quiet, a shared object shows the sum of its accounts. */
  checkShown(object, definition, shown, ownerTime) {
    if (isRate(definition)) return;
    const admitted = [...this.#usesOf(object, definition).values()].filter((use) => use.admitted);
    const total = (uses) => sum(uses, ({ amounts }) => amounts.at(-1).amount);
    const inPeriod = (use, skewMs) =>
      periodOf(use.accountTime + skewMs, definition) === periodOf(ownerTime, definition);
    const [low, high] = [0, this.#skewMs].map((ms) => total(admitted.filter((use) => inPeriod(use, ms))));
    const right = shown.used + shown.held >= low && shown.used + shown.held <= high;
    this.#verdict.expect(right, "no leaks: shared totals equal the accounts' totals", () => ({ low, high, shown }));
  }

  get #skewMs() {
    return this.#verdict.skewMs + (this.#verdict.clockStepped ? STEPS_MS : 0);
  }

  /** A request is judged by its own number, or by that of a newer policy which its owner may have seen. Never by an older. */
  #numbersFor({ object, definition, version, limit, special }) {
    const own = definition.shadow ? UNLIMITED : limit;
    const newest = this.#teach(object, definition, version);
    if (newest.version === version) return [own];
    if (newest.definition.shadow) return [own, UNLIMITED];
    return [own, special ?? this.#overrides[definition.name]?.standing?.limit ?? newest.definition.limit];
  }

  /** Gives the newest that is known from now on. */
  #teach(object, definition, version) {
    const id = `${object}/${definition.name}`;
    if (!(this.#newest.get(id)?.version >= version)) this.#newest.set(id, { version, definition });
    return this.#newest.get(id);
  }

  #usesOf(object, { name }) {
    if (!this.#uses.has(`${object}/${name}`)) this.#uses.set(`${object}/${name}`, new Map());
    return this.#uses.get(`${object}/${name}`);
  }

  /** Judged on estimates: what a request came to cost on top, or took while there was no limit, is left out. */
  #checkAdmission(use, uses, definition) {
    const { expect, time } = this.#verdict;
    const { type, windowMs, name } = definition;
    const period = ({ accountTime }, skewMs = 0) => periodOf(accountTime + skewMs, definition);
    const isSure = (each) => period(each) === period(each, this.#skewMs);
    if (!isSure(use)) return;
    const counted = uses.filter(
      (each) => each.admitted && each.limit !== UNLIMITED && isSure(each) && period(each) === period(use),
    );
    // Accounts may have different numbers. Each request's own hold against all that was admitted before it came.
    const highest = Math.max(...uses.filter(({ limit }) => limit !== UNLIMITED).map(({ limit }) => limit));
    const check = (those, most) => {
      const total = sum(those, ({ least }) => least);
      expect(total <= most, "exact: no shared limit admits more than it allows", () => ({ name, total, most }));
    };
    if (type === "token-bucket") {
      for (const { seenAt } of counted) {
        const since = counted.filter((each) => each.seenAt >= seenAt);
        check(since, highest + (highest * (time - seenAt)) / windowMs);
      }
      return;
    }
    const present = counted.filter(({ seenAt }) => windowMs === undefined || time - seenAt < windowMs);
    check(present, highest);
    check(
      present.filter((each) => each === use || each.admitted < use.seen),
      use.limit,
    );
  }

  /** With no fault, a request is refused only if it may not have fitted at some moment while it waited. */
  #checkRefusal(use, uses, definition) {
    const { expect, faulty } = this.#verdict;
    if (faulty || definition.type === "token-bucket") return;
    const lagMs = uses.some(({ limit }) => limit === UNLIMITED) ? LAZY_MS : PROMPT_MS;
    // An owner turns reports away until its own clock has begun their period, and they come again a while later.
    const leadMs = this.#skewMs > 0 ? this.#skewMs + LAZY_MS : 0;
    const [first, last] = [-leadMs - this.#skewMs, leadMs].map((ms) => Math.floor((use.accountTime + ms) / DAY_MS));
    const from = use.seenAt - lagMs - (first === last ? 0 : leadMs);
    const most = ({ admitted, amount, amounts, lastAt, accountTime }) => {
      if (!admitted) return lastAt >= from ? amount : 0;
      if (periodOf(accountTime + this.#skewMs, definition) < periodOf(use.accountTime - PROMPT_MS, definition))
        return 0;
      if (definition.windowMs) {
        const isThere = amounts.at(-1).at + definition.windowMs + LAZY_MS > use.seenAt;
        return isThere ? Math.max(...amounts.map((each) => each.amount)) : 0;
      }
      const first = Math.max(
        0,
        amounts.findLastIndex(({ at }) => at < from),
      );
      return Math.max(...amounts.slice(first).map((each) => each.amount));
    };
    const total = sum(uses, most);
    expect(total > use.lowest, "exact: a shared limit is reached before it refuses", () => ({
      definition,
      total,
      use,
    }));
  }
}
