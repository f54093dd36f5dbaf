import { isRate, meterFor, UNLIMITED } from "./meters.ts";

const NEVER = UNLIMITED;

/** What any object should hold, and the checks of a decision against it. A line is `{ meter, amount }`. */
export class Books {
  /** The object's time: its clock, but never less than it has been, or after a restart than was stored. */
  now = 0;
  restarts = 0;
  /** An erasure is done, and the rows are about to go. */
  isErased = false;
  meters = new Map();
  #storedAt = 0;

  constructor(name, verdict) {
    this.name = name;
    this.verdict = verdict;
  }

  step({ clock, loaded, wrote, entries }) {
    const before = this.now;
    this.now = Math.max(clock, loaded ? this.#storedAt : before);
    if (loaded) {
      this.restarts++;
      for (const meter of this.meters.values()) meter.restart(this.now, this.#storedAt, Math.max(0, before - this.now));
    }
    if (wrote) this.#storedAt = this.now;
    this.expire?.(before);
    for (const { command, result } of entries) {
      this.verdict.about = command;
      this.verdict.expect(result.outcome !== "threw", "closed: no command throws", () => result.cause);
      const waits = result.outcome === "wait";
      if (this.isErased) this.verdict.expect(waits, "durable: nothing is answered from erased rows", () => result);
      // Only these two may have had an effect before they were told to wait.
      else if (!waits || command.op === "admit" || command.op === "erase") {
        this.teach?.(command);
        if (result.outcome !== "join") this[command.op]?.(command, result);
      }
    }
  }

  meter(definition, limit, key, until) {
    const id = definition.per === "key" ? `${definition.name}/${key}` : definition.name;
    if (!this.meters.has(id))
      this.meters.set(id, Object.assign(meterFor(definition), { key: definition.per === "key" ? key : undefined }));
    const meter = this.meters.get(id);
    if (limit !== undefined) meter.retune(limit, this.now, until, definition.shadow);
    return meter;
  }

  /** Before the request is counted: it is admitted if and only if every line fits. */
  checkDecision(lines, { outcome, limits, at, by }) {
    const { expect } = this.verdict;
    for (const { meter, amount, definition } of lines) {
      const { name, shadow } = definition;
      const { maybe, surely } = meter.fits(amount, this.now);
      const detail = () =>
        `${name}: ${amount} on ${JSON.stringify(meter.usage(this.now))} of ${meter.ceiling(this.now)}`;
      const { over } = limits.find((limit) => limit.name === name);
      if (outcome === "admitted" && !shadow) expect(maybe, "exact: no limit admits more than it allows", detail);
      if (over) expect(!surely, "exact: what fits is admitted", detail);
      else expect(maybe, "exact: a limit that has no room says so", detail);
    }
    if (outcome === "admitted")
      expect(at === this.now, "changes: the clock never runs backwards", () => [at, this.now]);
    else
      expect(
        limits.some(({ name, over, shadow }) => name === by && over && !shadow),
        "exact: a refusal comes from a limit that is over, and not in shadow",
        () => limits,
      );
  }

  /** What the object says of a limit is what the history adds up to. */
  checkShown(meter, shown, check, inForce = meter.limit) {
    const { expect } = this.verdict;
    const { low, high, held } = meter.usage(this.now, inForce);
    const limit = isRate(meter.definition) ? inForce : meter.ceiling(this.now, inForce);
    const detail = () => ({ expected: { limit, low, high, held }, shown });
    expect(shown?.limit === limit, "changes: the newest numbers and every deposit apply", detail);
    expect(shown.used >= low && shown.used <= high && shown.held === held, check, detail);
    if (shown.overage !== undefined) {
      const overage = Math.max(0, low - meter.usedInShadow(this.now) - meter.included(this.now, inForce));
      expect(shown.overage === overage, "accounted for: overage is what was used past the limit", detail);
    }
    const blockedUntil = meter.penalty?.blockedUntil > this.now ? meter.penalty.blockedUntil : undefined;
    if (meter.penalty)
      expect(shown.blockedUntil === blockedUntil, "exact: a block is as long as its penalty says", () => ({
        blockedUntil,
        shown,
      }));
    if (!this.verdict.faulty && low === high)
      expect(shown.used === low, "exact: with no fault, usage is equal", detail);
  }

  /** After the refusal is counted: its wait is long enough for every rate limit, and no longer than they need. */
  checkWait(allLines, { waitMs, limits: allLimits }) {
    const { expect } = this.verdict;
    const lines = allLines.filter(({ definition }) => !definition.shadow);
    const limits = allLimits.filter(({ shadow }) => !shadow);
    const own = (limit) => lines.find(({ meter }) => meter.definition.name === limit.name)?.meter;
    // A shared object's waits were checked there.
    const theirs = limits.filter((limit) => !own(limit) && (limit.over || isRate(limit)));
    const theirWait = Math.max(0, ...theirs.map((limit) => limit.waitMs));
    const over = limits.filter((limit) => limit.over && own(limit));
    const isSlot = ({ type }) => type === "concurrency" || type === "capacity";
    const hopeless =
      theirWait === NEVER ||
      over.some((limit) => limit.cost > own(limit).ceiling(this.now) || !(isRate(limit) || isSlot(limit)));
    const detail = () => ({ waitMs, limits });
    expect(hopeless === (waitMs === NEVER), "honest: a wait is named if and only if one can help", detail);
    if (hopeless) return;
    const rates = lines.filter(({ meter }) => isRate(meter.definition));
    const enough = rates.every(({ meter, amount }) => meter.fits(amount, this.now + waitMs).maybe);
    expect(enough && waitMs >= theirWait, "honest: the wait is long enough", detail);
    const needed = rates.some(({ meter, amount }) => !meter.fits(amount, this.now + waitMs - 1).surely);
    expect(needed || waitMs <= Math.max(1, theirWait), "honest: the wait is no longer than needed", detail);
  }
}
