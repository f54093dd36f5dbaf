const NAMES = { admitted: "admitted", refused: "refused", suspended: "refused" };

/** Holds the history's counts against the answers that callers got, some of which no object gave. */
export class Counts {
  #verdict;
  #decided = new Set();
  #erased = new Set();
  /** By object. */
  #answers = new Map();
  /** By object, key and route, the refusals that isolates gave by themselves and have yet to tell of. */
  #untold = new Map();
  #quiet = false;

  constructor(verdict) {
    this.#verdict = verdict;
  }

  step({ object, entries }) {
    for (const { command, result } of entries) {
      if (command.op === "admit") this.#decided.add(command.id);
      if (command.op !== "refused" || result.outcome !== "done") continue;
      const left = this.#addUntold(object, command, -command.count);
      this.#verdict.expect(left >= 0, "accounted for: an isolate tells of each refusal at most once", () => command);
    }
  }

  /** Refusals have no id, so a copy of their message counts again. */
  repeated({ object, commands }) {
    for (const command of commands) if (command.op === "refused") this.#addUntold(object, command, command.count);
  }

  decision({ object, command: { id, caller, limits }, decision: { outcome } }) {
    if (!caller || !NAMES[outcome]) return;
    this.#answersOf(object)[NAMES[outcome]]++;
    if (outcome === "refused" && !this.#decided.has(id))
      this.#addUntold(object, { key: caller.key, route: limits.route }, 1);
  }

  leasedDecision(event) {
    this.decision(event);
  }

  cleared({ object }) {
    this.#erased.add(object);
  }

  quiet() {
    this.#quiet = true;
  }

  answer({ object, command, result }) {
    if (!this.#quiet || command.op !== "usage" || this.#verdict.faulty || this.#erased.has(object)) return;
    for (const [name, answers] of Object.entries(this.#answersOf(object))) {
      const shown = result.items.reduce((total, item) => total + item[name], 0);
      const check = "accounted for: with no fault, the counts are the answers that callers got";
      this.#verdict.expect(shown === answers, check, () => ({ name, shown, answers }));
    }
  }

  #answersOf(object) {
    if (!this.#answers.has(object)) this.#answers.set(object, { admitted: 0, refused: 0 });
    return this.#answers.get(object);
  }

  #addUntold(object, { key, route }, count) {
    const id = `${object}/${key}/${route}`;
    this.#untold.set(id, (this.#untold.get(id) ?? 0) + count);
    return this.#untold.get(id);
  }
}
