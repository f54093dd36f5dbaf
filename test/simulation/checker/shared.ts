import { Books } from "./books.ts";
import { periodOf } from "./meters.ts";

const USAGE = "durable: shared usage is what the history adds up to";

/** A team's or the platform's books: of each request, the latest that its account has said. */
export class SharedBooks extends Books {
  /** By request id: `{ version, lines, withdrawn }`, and the `take` under which the meters know it. */
  shares = new Map();
  #refused = new Set();

  amountOf(id, name) {
    return this.shares.get(id)?.lines.find((line) => line.name === name)?.amount ?? 0;
  }

  reserve({ id, lines: sent }, result) {
    const { expect } = this.verdict;
    const lines = this.#lines(sent);
    const known = this.shares.get(id);
    if (known) {
      const expected = known.version > 0 ? "unavailable" : "admitted";
      return expect(
        result.outcome === expected,
        "once: a reservation is made once, and not after its cancel",
        () => result,
      );
    }
    if (result.outcome === "refused" && this.#refused.has(id)) return;
    this.checkDecision(lines, result);
    if (result.outcome === "admitted") this.#post(id, { version: 0, lines, take: id });
    else {
      this.#refused.add(id);
      this.checkWait(lines, result);
    }
    for (const [index, { meter }] of lines.entries()) this.checkShown(meter, result.limits[index], USAGE);
  }

  mirror({ id, version, at, lines: sent }) {
    const known = this.shares.get(id);
    // A second try needs no reservation if the limit was lifted after the first was withdrawn.
    const withdrawn = sent.length === 0 && version === 1;
    if (!known || (known.withdrawn && version > known.version)) {
      const lines = this.#lines(sent);
      for (const line of lines) {
        // News of a period that is over here counts for nothing.
        if (periodOf(at, line.meter.definition) < periodOf(this.now, line.meter.definition)) line.meter = undefined;
      }
      this.#post(id, { version, lines, withdrawn, take: `${id}/${version}` });
    } else if (version > known.version) {
      const lines = known.lines.map((line) => {
        const { amount = 0, held, slot } = sent.find(({ name }) => name === line.name) ?? {};
        return { ...line, amount, held: Boolean(held || slot) };
      });
      this.#post(id, { ...known, version, lines, withdrawn });
    }
  }

  /** No shared limit that can be overridden here depends on its past numbers, so those shown will do. */
  view({ limits }, { meters }) {
    for (const [index, shown] of meters.entries()) {
      this.checkShown(this.meter(limits.definitions[index], shown.limit), shown, USAGE);
    }
  }

  #lines(sent) {
    return sent.map(({ name, amount, held, slot, shared }) => ({
      name,
      amount,
      held: Boolean(held || slot),
      meter: this.meter(shared.definition, shared.rule.limit),
    }));
  }

  #post(id, share) {
    this.shares.set(id, share);
    for (const { meter, amount, held } of share.lines) meter?.set(share.take, this.now, amount, held);
  }
}
