import { isBilled, isRate } from "./meters.ts";

/** Rows that stand for a request or for work still to do. */
const PASSING_ROWS = /^(recent|paid|name|hold|expiry)\//;

/** The checks once traffic has stopped and every slot and hold has had time to end. */
export class Quiet {
  #verdict;
  #quiet = false;

  constructor(verdict) {
    this.#verdict = verdict;
  }

  quiet() {
    this.#quiet = true;
  }

  /** The shared objects are read before any account is called again, so alarms alone must have brought this about. */
  answer({ object, command, result }) {
    if (!this.#quiet) return;
    const { shared, books } = this.#verdict;
    for (const [index, definition] of object.startsWith("account:") ? [] : command.limits.definitions.entries())
      shared.checkShown(object, definition, result.meters[index], books.get(object).now);
    const isOpen = (meter) => meter.held > 0 || (meter.used > 0 && !isRate(meter) && !isBilled(meter));
    const open = command.op === "holds" ? result.items : (result.meters ?? []).filter(isOpen);
    this.#verdict.expect(open.length === 0, "no leaks: no reservation, slot or hold is left", () => open);
  }

  rows({ object, keys, borrowers = "{}" }) {
    if (object.startsWith("ip:"))
      this.#verdict.expect(keys.length === 0, "isolated: an idle address deletes itself", () => keys);
    this.#verdict.expect(borrowers === "{}", "no leaks: no loan is left open", () => borrowers);
    const left = keys.filter((key) => PASSING_ROWS.test(key));
    this.#verdict.expect(left.length === 0, "no leaks: a month later no request has a row", () => left);
  }
}
