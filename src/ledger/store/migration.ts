import { periodStart } from "../../limits/calendar.ts";
import { type Cost, followsCost, type HoldTerms } from "../../limits/definition.ts";
import { isBilled } from "../../limits/kinds.ts";
import { NEVER, type Rule } from "../../limits/rule.ts";
import type { SavedTally } from "../../limits/tally.ts";
import { objectName } from "../commands.ts";
import type { SavedCounterSet } from "../counter-set.ts";
import { putDeposit } from "../history/deposits.ts";
import type { Deposit } from "../history/entries.ts";
import { keepOpenings } from "../history/openings.ts";
import type { Profile } from "../profile.ts";
import type { LimitCharge, RequestRecord, RequestState } from "../requests/record.ts";
import type { Requests } from "../requests/requests.ts";
import type { WaitingSettlement } from "../requests/settlement.ts";
import { type Rows, under } from "../rows.ts";
import type { InForce } from "../rules.ts";
import { type Borrower, carryRows } from "../shared/borrower.ts";
import { NOW } from "../shared/loans.ts";
import type { Head, LedgerState, NewestDefinitions } from "../state.ts";
import { EXPIRIES } from "./schedule.ts";

// Everything that knows format 1. It kept a "ticket" row for each request with a slot, a hold, money or a
// shared limit, both in the account and in each shared object, which the account kept up to date by messages.

const ROWS_PER_STEP = 250;
/** An account that is upgraded later than its team or the platform may be this late with a message. */
const SHARE_MS = 35 * 86_400_000;
const STAGES = ["usage/", "ticket/", "out/", "due/", "page/recent/", "deposit/"] as const;

/** How far the migration has come. It is stored with each step's rows, so a crash repeats none. */
export interface Migrating {
  stage: number;
  after?: string;
  /** When format 1 was last written. */
  since: number;
}

interface Line extends Pick<LimitCharge, "name" | "type" | "per" | "unit"> {
  amount: number;
  held?: boolean;
  slot?: { until: number; ttlMs: number };
  shared?: InForce;
}

interface Ticket {
  id: string;
  at: number;
  key?: string;
  team?: string;
  lines: Line[];
  version: number;
  step: number;
  hold?: HoldTerms & { id?: string; open: boolean; expiresAt: number; answered?: boolean; lapsed?: Cost };
  settled?: Cost;
  keepUntil: number;
  due?: string;
}

/** An account's message to a shared object, or what that object has counted of one request. */
type Share = Pick<Ticket, "id" | "at" | "lines" | "version" | "keepUntil">;

export function upgradeHead(rows: Rows, old: object): Head & { migrating: Migrating } {
  const { now, profile, scope } = old as { now: number; profile: Profile; scope: SavedCounterSet };
  return { now, profile, counters: upgradeCounters(rows, scope, now), migrating: { stage: 0, since: now } };
}

/** Counters now know their unit, when they were last used, and when their period began. */
function upgradeCounters(rows: Rows, saved: SavedCounterSet, now: number): SavedCounterSet {
  const definitions = rows.get<NewestDefinitions>("definitions") ?? {};
  const counters = saved.counters.map(([id, rule, state]): [string, Rule, unknown] => {
    const { unit, shadow } = definitions[id.slice(id.indexOf(":") + 1)]?.[1] ?? {};
    const { start, end = NEVER, used, held } = state as SavedTally;
    const isOpened = rule.period && used + held > 0;
    const opened = isOpened ? Math.max(start, periodStart(Math.min(now, end - 1), rule)) : undefined;
    const marks = isOpened ? (shadow ? { inShadow: used } : { isEnforced: true, mayBeShadow: true }) : {};
    return [id, { ...rule, unit }, { now, opened, ...marks, ...(state as object) }];
  });
  return { ...saved, counters };
}

/** Converts a bounded number of rows. Gives where to go on, or nothing when all are done. */
export function migrateStep(
  { stage, after, since }: Migrating,
  {
    state,
    requests,
    borrower,
    isOwner,
  }: { state: LedgerState; requests: Requests; borrower: Borrower; isOwner: boolean },
): Migrating | undefined {
  const { rows } = state;
  const prefix = STAGES[stage];
  if (prefix === undefined) return undefined;
  const found = rows.list(under(prefix, after, ROWS_PER_STEP));
  const counterSets = new Map<string | undefined, SavedCounterSet>();
  if (stage === 0 && after === undefined) counterSets.set(undefined, state.counters().save());
  for (const [row, value] of found) {
    const id = row.slice(prefix.length);
    rows.delete(row);
    if (prefix === "usage/") {
      const counters = upgradeCounters(rows, value as SavedCounterSet, since);
      rows.put(row, counters);
      counterSets.set(id, counters);
      state.history?.periods.expect(id, state.counters(id).closesAt);
    } else if (prefix === "deposit/") putDeposit(rows, { ...(value as Deposit), id });
    else if (prefix === "ticket/") {
      const ticket = value as Ticket;
      if (ticket.due) rows.delete(ticket.due);
      // The platform also has slots of its own, from public routes.
      if (isOwner && !ticket.lines.some(({ slot }) => slot)) keepShare(state, requests, ticket);
      else requests.restore(recordOf(state, borrower, ticket));
    } else if (prefix === "out/") {
      const { object, command } = value as { object: string; command: Share };
      rows.put(carryRows(object) + command.id, command);
      borrower.loansFrom(object).saved.carrying = true;
      borrower.loansFrom(object).need(NOW);
    } else if (prefix === "due/") {
      // The tickets' rows have gone with them, so this is that of a settlement that waits.
      const { waiting, releasedAt } = rows.get<WaitingSettlement>(value as string) as WaitingSettlement;
      const until = Number(row.split("/")[2]);
      rows.put(value as string, { waiting, releasedAt, until } satisfies WaitingSettlement);
      requests.schedule.add(EXPIRIES, until, value as string);
    }
  }
  if (state.history) keepOpenings(rows, requests.schedule, after ?? "", counterSets, since);
  const last = found.at(-1)?.[0].slice(prefix.length);
  if (found.length === ROWS_PER_STEP) return { stage, after: last, since };
  return found.length === 0
    ? migrateStep({ stage: stage + 1, since }, { state, requests, borrower, isOwner })
    : { stage: stage + 1, since };
}

function recordOf(state: LedgerState, borrower: Borrower, ticket: Ticket): RequestRecord {
  const { id, at, key, team, lines, step, hold } = ticket;
  const charges = lines.map((line) => {
    const { name, type, per, unit, amount, held, slot, shared } = line;
    const charge: LimitCharge = { name, type, per, unit, ttlMs: slot?.ttlMs };
    if (slot || !followsCost(line)) charge.fixed = amount;
    if (shared) {
      // The owner has counted this already, so the loan starts at 0, and goes below it as the request is given back.
      charge.owner = objectName(per, team);
      borrower.loansFrom(charge.owner).include(shared, at, state.now);
    } else if (isBilled(type) && !held) {
      const counter = state.counters(per === "key" ? key : undefined).find(line, state.now);
      const resetAt = (counter?.save() as { since?: number } | undefined)?.since ?? 0;
      const chargedAt = hold?.lapsed ? hold.expiresAt : hold ? Infinity : at;
      if (chargedAt < resetAt) charge.wiped = amount;
    }
    return charge;
  });
  const cost = {
    ...Object.fromEntries(lines.filter(followsCost).map(({ unit, amount }) => [unit, amount])),
    ...hold?.lapsed,
  };
  const slot = lines.find((line) => line.slot)?.slot;
  const keepUntil = Math.max(ticket.keepUntil, hold?.expiresAt ?? 0, ...lines.map((line) => line.slot?.until ?? 0));
  return {
    ...{ id, at, key, charges, cost, step, state: stateOf(ticket), keepS: Math.ceil((keepUntil - at) / 1000) },
    hold: hold && {
      kind: hold.kind,
      ttlMs: hold.ttlMs,
      onExpiry: hold.onExpiry,
      id: hold.id,
      endsMs: hold.expiresAt - at,
    },
    renewedMs: slot && slot.until - slot.ttlMs - at,
  };
}

function stateOf({ hold, settled }: Ticket): RequestState {
  if (settled) return { phase: "settled", cost: settled };
  if (hold?.open) return { phase: hold.answered ? "held" : "reserved" };
  if (hold?.lapsed) return { phase: hold.answered ? "lapsed" : "overdue" };
  return { phase: hold?.answered ? "released" : "charged" };
}

/**
 * A shared object keeps what it has counted of a request for as long as an account may still have a message about it.
 */
function keepShare({ rows, now }: LedgerState, requests: Requests, { id, at, version, lines, keepUntil }: Share): void {
  const until = Math.max(keepUntil, now + SHARE_MS);
  rows.put(`share/${id}`, { at, version, until, lines: lines.map(({ shared: _, ...line }) => line) });
  requests.schedule.add(EXPIRIES, until, `share/${id}`);
}

/** Counts a message that an account had not delivered in format 1. The highest version wins. */
export function applyCarried(state: LedgerState, requests: Requests, carried: unknown): void {
  const message = carried as Share;
  const { now } = state;
  const known = state.rows.get<Share>(`share/${message.id}`);
  // With no row and its time past, this may be a repeat of what was counted and forgotten.
  if (known ? message.version <= known.version : message.keepUntil <= now) return;
  const at = known?.lines.length ? known.at : message.at;
  const counters = state.counters();
  const move = ({ amount, held, slot, ...line }: Line, sign: number): void => {
    if (line.shared && !counters.find(line, now)) counters.counter(line, { ...line.shared.rule, unit: line.unit }, now);
    counters.post(line, now, at, held || slot ? 0 : sign * amount, held || slot ? sign * amount : 0);
  };
  for (const line of message.lines) move(line, 1);
  for (const line of known?.lines ?? []) move(line, -1);
  keepShare(state, requests, { ...message, at });
}
