import { isBilled, isRate } from "./meters.ts";

/** Rows that stand for a request or for work still to do. */
const PASSING_ROWS = /^(ticket|name|due|out)\//;

/** The checks once traffic has stopped and every slot and hold has had time to end. */
export class Quiet {
  #verdict;
  #quiet = false;

  constructor(verdict) {
    this.#verdict = verdict;
  }

  /** Before any object is called again, so alarms alone must have brought this about. */
  quiet() {
    const { expect, books } = this.#verdict;
    const check = "no leaks: shared totals equal the accounts' totals";
    const requests = new Map([...books.values()].flatMap((account) => [...(account.requests ?? [])]));
    for (const request of requests.values()) {
      for (const { object, definition } of request.lines.filter((line) => line.object)) {
        const [ours, theirs] = [
          request.share(definition).amount,
          books.get(object).amountOf(request.id, definition.name),
        ];
        expect(ours === theirs, check, () => ({ id: request.id, limit: definition.name, ours, theirs }));
      }
    }
    for (const [object, { shares = [] }] of books) {
      for (const [id, { lines }] of shares) {
        const right = (line) => line.amount === 0 || (requests.has(id) && !line.held);
        expect(lines.every(right), "no leaks: no reservation, slot or hold is left", () => ({ id, object }));
      }
    }
    this.#quiet = true;
  }

  answer({ command, result }) {
    if (!this.#quiet) return;
    const isOpen = (meter) => meter.held > 0 || (meter.used > 0 && !isRate(meter) && !isBilled(meter));
    const open = command.op === "holds" ? result.items : (result.meters ?? []).filter(isOpen);
    this.#verdict.expect(open.length === 0, "no leaks: no reservation, slot or hold is left", () => open);
  }

  rows({ keys }) {
    const left = keys.filter((key) => PASSING_ROWS.test(key));
    this.#verdict.expect(left.length === 0, "no leaks: a month later no request has a row", () => left);
  }
}
