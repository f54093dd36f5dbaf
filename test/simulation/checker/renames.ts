const isObject = (value) => typeof value === "object" && value !== null;

/** A rename changes nothing but a name. So the rest of the checker reads each event with the first names put back. */
export class Renames {
  /** By new name. */
  #firstNames = new Map();

  read(event) {
    if (event.type === "renamed") this.#firstNames = new Map(event.names.map(([first, name]) => [name, first]));
    if (this.#firstNames.size === 0) return event;
    return this.#undo(event);
  }

  #undo(value) {
    if (!isObject(value)) return this.#firstNames.get(value) ?? value;
    if (Array.isArray(value)) return value.map((item) => this.#undo(item));
    const copy = {};
    for (const key in value) copy[this.#firstNames.get(key) ?? key] = this.#undo(value[key]);
    return copy;
  }
}
