import { Ledger } from "../../src/ledger/ledger.ts";

/**
 * Lets the simulation watch what each ledger is asked and answers, in order, and changes none of it.
 * Replies alone would leave the fate of a lost call open, and the checker could only give ranges.
 *
 * `active` gives the instance that read its clock last, which a host does as each step begins.
 * Returns the way to stop watching.
 */
export function watchLedgers(active) {
  const { advance, execute } = Ledger.prototype;
  const watched = (method) =>
    function (command, ...rest) {
      const entry = { command, result: undefined };
      active().step.entries.push(entry);
      try {
        entry.result = method.call(this, command, ...rest);
        return entry.result;
      } catch (error) {
        entry.result = { outcome: "threw", cause: error.stack };
        throw error;
      }
    };
  Object.assign(Ledger.prototype, {
    advance(now) {
      active().beginStep(this, now);
      return advance.call(this, now);
    },
    execute: watched(execute),
  });
  return () => Object.assign(Ledger.prototype, { advance, execute });
}
