import { HOUR_MS } from "../limits/calendar.ts";
import { NEVER } from "../limits/rule.ts";
import { IDLE_MS } from "../shared/loans.ts";
import type { Topic } from "./agenda.ts";
import { KEYS_PER_STEP, retuneKeys } from "./changes.ts";
import type { Parts } from "./parts.ts";

const SECOND_MS = 1000;
const MINUTE_MS = 60_000;

/** What is done when a topic of the agenda is due. */
interface Chore {
  /** Does one bounded step, so that no backlog stalls the runtime, and plans the next. */
  run(parts: Parts, now: number): void;
  /** An answer may depend on it, so commands wait while more of it is due. */
  isUrgent?: true;
  /** How late an idle object may get to it. Setting an alarm is billed, so what only tidies up shares one. */
  slackMs?(parts: Parts): number;
}

/** A shared object may be waiting to hear of what has run out. */
const tidying = ({ borrower }: Parts): number => (borrower.hasLoans ? SECOND_MS : MINUTE_MS);

/** In the order in which they are done. Events are on the agenda too, but it takes a runtime to send them. */
const CHORES: Record<Exclude<Topic, "event">, Chore> = {
  usage: {
    run: ({ state }) => state.counters.values.sweep(),
    slackMs: ({ state }) => (state.isLasting ? HOUR_MS : MINUTE_MS),
  },
  leases: { run: ({ leases }, now) => leases.expire(now), slackMs: () => MINUTE_MS },
  slot: {
    run: ({ requests }, now) => requests.expire("slot", now),
    isUrgent: true,
    // A request whose Worker is gone has an event to send, or keeps its object from going. It is too rare to be worth an
    // alarm each minute.
    slackMs: ({ borrower, state }) =>
      borrower.hasLoans ? SECOND_MS : state.events.isOn || !state.isLasting ? HOUR_MS : NEVER,
  },
  hold: { run: ({ requests }, now) => requests.expire("hold", now), isUrgent: true, slackMs: tidying },
  expiry: { run: ({ requests }) => requests.dropExpiredRows(), isUrgent: true, slackMs: tidying },
  recent: { run: ({ requests }) => requests.sweep("recent"), slackMs: tidying },
  paid: { run: ({ requests }) => requests.sweep("paid"), slackMs: tidying },
  period: { run: ({ state }) => state.counters.closePeriods() },
  closing: {
    run: ({ state }, now) => {
      for (const key of state.agenda.take("closing", now, KEYS_PER_STEP)) state.counters.closePeriods(key);
    },
  },
  retuning: {
    run: ({ state }, now) => {
      for (const after of state.agenda.take("retuning", now, 1)) retuneKeys(state, after);
    },
  },
  periods: { run: ({ state }) => state.history?.periods.sweep() },
  days: { run: ({ state }) => state.history?.days.sweep() },
  refusals: { run: ({ state }) => state.history?.refusals.sweep() },
};
const IN_ORDER = Object.entries(CHORES) as [Topic, Chore][];

/** Does one step of each chore that is due. Tells whether commands must wait for more. */
export function doChores(parts: Parts): boolean {
  const { agenda, now } = parts.state;
  if (!agenda.isAnyDue(now)) return false;
  for (const [topic, { run }] of IN_ORDER) if (agenda.dueAt(topic) <= now) run(parts, now);
  return IN_ORDER.some(([topic, { isUrgent }]) => isUrgent && agenda.dueAt(topic) <= now);
}

/** When the object should wake with no call, or `NEVER`. */
export function wakeAt(parts: Parts): number {
  const { agenda, events, now } = parts.state;
  // Events that are overdue or on their way set the alarm once a second at most.
  let first = roundUp(Math.max(events.nextAt, now + 1), SECOND_MS);
  if (parts.borrower.hasLoans && parts.borrower.unsettled.length > 0) first = Math.min(first, now + IDLE_MS / 2);
  for (const [topic, { slackMs }] of IN_ORDER) {
    const at = agenda.dueAt(topic);
    if (at < first) first = Math.min(first, at <= now ? now : roundUp(at, slackMs?.(parts) ?? 1));
  }
  return first;
}

const roundUp = (at: number, stepMs: number): number => Math.min(NEVER, Math.ceil(at / stepMs) * stepMs);
