import { type Addressed, addressOf } from "../counters/address.ts";
import { limitIn, type SavedCounterSet } from "../counters/counter-set.ts";
import type { AlertState } from "../history/alerts.ts";
import type { Lease } from "../leases/lease.ts";
import type { HeadRow, Parts } from "../ledger/parts.ts";
import type { Head } from "../ledger/state.ts";
import { storedName } from "../limits/definition.ts";
import { isRate, KINDS } from "../limits/kinds.ts";
import type { SavedQuota } from "../limits/quota.ts";
import { type Rule, UNLIMITED } from "../limits/rule.ts";
import { FORMAT } from "./format.ts";
import type { SavedJournal } from "./journal.ts";
import { type Rows, stampOf } from "./rows.ts";

// Everything that knows format 2. It had one class for quotas, balances and slots, with the alerts inside, and a due
// time in each part of the head row.

/** A fall of a quota's limit: the limit until then, and what the requests from before had taken. */
type Fall = { from: number; deposited: number; used: number; held: number };

export interface Tally extends SavedQuota {
  lowerings?: Fall[];
  /** It came from format 1, whose rules did not say whether they were in shadow. */
  mayBeShadow?: true;
  /** Format 1's time of the last reset. */
  since?: number;
  alerted?: number;
  estimates?: AlertState["estimates"];
  wasAbove?: true;
  alertedBelow?: number;
}

export interface Format2Row extends Omit<HeadRow, "head"> {
  head: Omit<Head, "leases"> & {
    life?: string;
    retunedTo?: string;
    leases?: (Omit<Lease, "limits"> & { limits: (Addressed & { ceiling: number })[]; lapsed?: true })[];
  };
  requests?: HeadRow["requests"] & { schedule?: { slots: [id: string, at: number][] } };
}

export function upgradeHead({ head: old, requests, loans, name }: Format2Row, keepsHistory: boolean): HeadRow {
  const { life, retunedTo: _, leases = [], counters, ...head } = old;
  // Each chore finds its true time when it is first done.
  const topics = ["leases", "hold", "expiry", "recent", "paid", "closing"];
  if (keepsHistory) topics.push("period", "periods", "days", "refusals");
  const agenda = {
    due: Object.fromEntries(topics.map((topic) => [topic, head.now])),
    slots: requests?.schedule?.slots ?? [],
  };
  // A quota has counted its leases as used already. Only the rates have yet to.
  const open = leases.flatMap(({ lapsed, limits, ...lease }) => {
    const rates = limits.filter(({ type }) => isRate(type));
    return lapsed ? [] : { ...lease, limits: rates.map((each) => ({ ...addressOf(each), ...each })) };
  });
  const upgraded = counters && upgradeCounters(counters);
  // A Worker of the earlier release cannot give a lease back to this one, so no quota may bill it.
  for (const [id, { type, unit }, state] of upgraded?.counters ?? []) {
    const isOfCounter = (limit: Addressed): boolean => storedName(limit) === limitIn(id) && limit.unit === unit;
    const quota = state as SavedQuota;
    for (const { at, amounts, limits } of type === "quota" ? leases : [])
      if (at >= quota.start && limits.some(isOfCounter))
        quota.inShadow = Math.min(quota.used, (quota.inShadow ?? 0) + (amounts[unit as string] as number));
  }
  return {
    format: FORMAT,
    name,
    head: { ...head, incarnation: life, counters: upgraded, leases: open, agenda },
    requests: requests && { recent: upgradeJournal(requests.recent), paid: upgradeJournal(requests.paid) },
    loans,
  };
}

const upgradeJournal = ({ sweepAt: _, ...journal }: SavedJournal & { sweepAt?: number }): SavedJournal => journal;

function upgradeCounters(saved: SavedCounterSet): SavedCounterSet {
  const counters = saved.counters.map(([id, rule, state]): SavedCounterSet["counters"][number] =>
    isRate(rule.type) ? [id, rule, state] : [id, rule, ...splitTally(rule, state as Tally)],
  );
  return { ...saved, counters };
}

function splitTally(rule: Rule, tally: Tally): [state: object, alerts?: AlertState] {
  const { lowerings, mayBeShadow, since: _, alerted, estimates, wasAbove, alertedBelow, ...quota } = tally;
  const { used, held, deposited, opened } = quota;
  if (KINDS[rule.type].family === "open") return [{ used, held }];
  if (KINDS[rule.type].prepaid) {
    const below = rule.alertBelow ?? alertedBelow;
    const level = wasAbove ? "above" : alertedBelow === undefined ? "new" : "low";
    const balance = { used, held, deposited };
    return below === undefined ? [balance] : [balance, { below, level, estimates }];
  }
  if (lowerings && rule.limit !== UNLIMITED)
    quota.kept = Math.max(0, includedAfter(lowerings, deposited) - Math.max(0, deposited));
  // Whether or not it was in shadow, what format 1 counted must not become overage.
  if (mayBeShadow) Object.assign(quota, { isEnforced: undefined, kept: Math.max(0, used - Math.max(0, deposited)) });
  return rule.alertAt || alerted ? [quota, { start: opened, percent: alerted, estimates }] : [quota];
}

/** What format 2 included after these falls. Each covered what was taken before it, and later deposits added to that. */
function includedAfter(falls: Fall[], deposited: number): number {
  const covers: Fall[] = [];
  const best = (least: number, paid: number): number =>
    Math.max(least, ...covers.map((cover) => cover.used + Math.max(0, paid - Math.max(0, cover.deposited))));
  for (const fall of falls)
    covers.push({ ...fall, used: Math.min(fall.used + fall.held, best(fall.from, fall.deposited)) });
  return best(0, deposited);
}

/** Format 2 wrote null for the ceiling of an open loan that cannot refuse. Few loans are open, so this is one step. */
export function upgradeOpenLoans(rows: Rows): void {
  for (const incarnation of Object.keys(rows.get<object>("borrowers") ?? {})) {
    const row = `loan/${incarnation}`;
    const account = rows.get(row) as { loans: Record<string, { openUnder?: number | null }> };
    for (const loan of Object.values(account.loans)) if (loan.openUnder === null) loan.openUnder = UNLIMITED;
    rows.put(row, account);
  }
}

/** Converts the rows that have this prefix, a few at a time. */
export type Stage = [prefix: string, convert: (parts: Parts, found: [row: string, value: unknown][]) => void];

export const FORMAT_2_STAGES: Stage[] = [
  [
    "usage/",
    ({ state: { rows } }, found) => {
      for (const [row, saved] of found) {
        const upgraded = upgradeCounters(saved as SavedCounterSet);
        if (JSON.stringify(upgraded) !== JSON.stringify(saved)) rows.put(row, upgraded);
      }
    },
  ],
  [
    "expiry/",
    ({ state: { rows, agenda } }, found) => {
      // A subject that is no row's key is a request whose slot did not fit in the head row.
      for (const [row, id] of (found as [string, string][]).filter(([, subject]) => !subject.includes("/"))) {
        rows.delete(row);
        agenda.add("slot", stampOf(row, "expiry/"), id);
      }
    },
  ],
];
