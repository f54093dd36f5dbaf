const isObject = (value) => typeof value === "object" && value !== null;

/** A rename changes nothing but a name. So the rest of the checker reads each event with the first names put back. */
export class Renames {
  #verdict;
  /** By new name. */
  #firstNames = new Map();

  constructor(verdict) {
    this.#verdict = verdict;
  }

  read(event) {
    if (event.type === "renamed") this.#firstNames = new Map(event.names.map(([first, name]) => [name, first]));
    if (this.#firstNames.size === 0) return event;
    if (event.decision?.limits) this.#checkNames(event);
    return this.#undo(event);
  }

  /** A Worker looks each name up in its own policy. */
  #checkNames({ command, decision }) {
    const known = command.limits.definitions.map(({ name }) => name);
    const shown = decision.limits.map(({ name }) => name).concat(decision.by ?? []);
    const check = "changes: a decision names each limit as the request did";
    this.#verdict.expect(
      shown.every((name) => known.includes(name)),
      check,
      () => ({ known, shown }),
    );
  }

  #undo(value) {
    if (!isObject(value)) return this.#firstNames.get(value) ?? value;
    if (Array.isArray(value)) return value.map((item) => this.#undo(item));
    const copy = {};
    for (const key in value) copy[this.#firstNames.get(key) ?? key] = this.#undo(value[key]);
    return copy;
  }
}
