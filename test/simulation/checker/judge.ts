import { AccountBooks } from "./account.ts";
import { Books } from "./books.ts";
import { Counts } from "./counts.ts";
import { Events } from "./events.ts";
import { LeasedHistory } from "./leased-history.ts";
import { LeasedLimits } from "./leases.ts";
import { Quiet } from "./quiet.ts";
import { Renames } from "./renames.ts";
import { SharedLimits } from "./shared.ts";
import { Workers } from "./workers.ts";

class Violation extends Error {}

/**
 * Reads a history in order and stops at the first thing wrong with it. Nothing in this folder imports
 * from `src`. Each check's name begins with its invariant; `checks` counts how often each was made.
 */
export function judge(history) {
  const checks = new Map();
  const verdict = {
    books: new Map(),
    /** Whether any fault has struck so far. */
    faulty: false,
    clockStepped: false,
    /** How far apart two objects' clocks may be before any has stepped back. */
    skewMs: 0,
    /** The true time of the event that is being checked. */
    time: 0,
    /** The command that is being checked. */
    about: undefined,
    expect(holds, check, evidence) {
      checks.set(check, (checks.get(check) ?? 0) + 1);
      if (!holds) throw Object.assign(new Violation(JSON.stringify(evidence())), { check });
    },
  };
  verdict.shared = new SharedLimits(verdict);
  const readers = [Workers, Quiet, LeasedLimits, Counts, Events].map((Reader) => new Reader(verdict));
  readers.push(verdict.shared);
  const renames = new Renames(verdict);
  for (let [index, event] of history.entries()) {
    // A step whose write failed, or was never confirmed, did not happen.
    if (event.undone) continue;
    // The books of an erased account are gone, so only the rows that are left of its events are judged.
    if (event.object?.startsWith("erased:") && event.type !== "rows") continue;
    verdict.faulty ||= event.type === "fault";
    verdict.clockStepped ||= event.fault === "stepClockBack";
    if (event.type === "skew") verdict.skewMs = 2 * event.mostMs;
    verdict.time = event.time;
    verdict.about = event.command;
    try {
      event = renames.read(event);
      if (event.type === "leased") verdict.books.set(event.object, new LeasedHistory(event.object, verdict));
      if (event.type === "step") booksOf(event.object, verdict).step(event);
      if (event.type === "cleared") verdict.books.set(event.object, booksOf(event.object, verdict).cleared());
      for (const reader of readers) reader[event.type]?.(event);
    } catch (error) {
      const check = error instanceof Violation ? error.check : "closed: every result has the expected shape";
      const subject = [event.object ?? event.type, verdict.about?.op, verdict.about?.id].filter(Boolean).join(" ");
      const detail = `At event ${index} (${subject}): ${error instanceof Violation ? error.message : error.stack}`;
      return { checks, violation: { check, detail } };
    }
  }
  return { checks };
}

function booksOf(name, verdict) {
  const Kind = /^(account|ip):/.test(name) ? AccountBooks : Books;
  if (!verdict.books.has(name)) verdict.books.set(name, new Kind(name, verdict));
  return verdict.books.get(name);
}
