import { addressOf } from "../counters/address.ts";
import type { SavedCounterSet } from "../counters/counter-set.ts";
import { putDeposit } from "../history/deposits.ts";
import type { Deposit } from "../history/entries.ts";
import { keepOpenings } from "../history/openings.ts";
import type { Parts } from "../ledger/parts.ts";
import type { LedgerState } from "../ledger/state.ts";
import { DAY_MS, periodStart } from "../limits/calendar.ts";
import { type Cost, followsCost, type HoldTerms } from "../limits/definition.ts";
import { isBilled, KINDS } from "../limits/kinds.ts";
import { NEVER, type Rule } from "../limits/rule.ts";
import { type Command, objectName } from "../protocol/commands.ts";
import type { LimitCharge, RequestRecord, RequestState } from "../requests/record.ts";
import type { WaitingSettlement } from "../requests/settlement.ts";
import type { StoredDefinitions } from "../settings/definitions.ts";
import type { Profile } from "../settings/profile.ts";
import type { InForce } from "../settings/rules.ts";
import type { Format2Row, Stage, Tally } from "./format-2.ts";
import type { Rows } from "./rows.ts";

// Everything that knows format 1. It kept a "ticket" row for each request with a slot, a hold, money or a
// shared limit, both in the account and in each shared object, which the account kept up to date by messages.

/** An account that is upgraded later than its team or the platform may be this late with a message. */
const SHARE_MS = 35 * DAY_MS;
/** The rows `carry/OBJECT/REQUEST` are the messages that an account has yet to deliver. */
export const CARRIED = "carry/";

export interface Format1Progress {
  /** When format 1 was last written. */
  since: number;
  /** When each of the object's own counters was last reset, by its id. */
  resetAt: Record<string, number | undefined>;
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

export function upgradeFormat1Head(rows: Rows, old: object): Format2Row {
  const { now, profile, scope } = old as { now: number; profile: Profile; scope: SavedCounterSet };
  return { format: 2, head: { now, profile, counters: upgradeCounters(rows, scope, now) } };
}

export function resetTimes(saved: SavedCounterSet | undefined): Format1Progress["resetAt"] {
  return Object.fromEntries(saved?.counters.map(([id, , state]) => [id, (state as Tally).since]) ?? []);
}

/** In format 2, counters know their unit, when they were last used, and when their period began. */
function upgradeCounters(rows: Rows, saved: SavedCounterSet, now: number): SavedCounterSet {
  const definitions = rows.get<StoredDefinitions>("definitions") ?? {};
  const counters = saved.counters.map(([id, rule, state]): [string, Rule, unknown] => {
    const { unit, shadow } = definitions[id.slice(id.indexOf(":") + 1)]?.[1] ?? {};
    const { start, end = NEVER, used, held } = state as Tally;
    const isOpened = rule.period && used + held > 0;
    const opened = isOpened ? Math.max(start, periodStart(Math.min(now, end - 1), rule)) : undefined;
    const marks = isOpened ? (shadow ? { inShadow: used } : { isEnforced: true, mayBeShadow: true }) : {};
    return [id, { ...rule, unit }, { now, opened, ...marks, ...(state as object) }];
  });
  return { ...saved, counters };
}

/** They leave the keys' counters in format 2, for its stages to take further. */
export function format1Stages(progress: Format1Progress): Stage[] {
  const replacing = <Value>(prefix: string, convert: (parts: Parts, value: Value, id: string) => void): Stage => [
    prefix,
    (parts, found) => {
      for (const [row, value] of found) {
        parts.state.rows.delete(row);
        convert(parts, value as Value, row.slice(prefix.length));
      }
    },
  ];
  return [
    ["usage/", ({ state }, found) => convertKeys(state, found as [string, SavedCounterSet][], progress.since)],
    replacing<Ticket>("ticket/", (parts, ticket) => {
      if (ticket.due) parts.state.rows.delete(ticket.due);
      // The platform also has slots of its own, from public routes.
      if (parts.isOwner && !ticket.lines.some(({ slot }) => slot)) keepShare(parts.state, ticket);
      else parts.requests.restore(recordOf(parts, ticket, progress));
    }),
    replacing<{ object: string; command: Share }>("out/", ({ state }, { object, command }) =>
      state.rows.put(`${CARRIED}${encodeURIComponent(object)}/${command.id}`, command),
    ),
    // The tickets' rows have gone with them, so this is that of a settlement that waits.
    replacing<string>("due/", ({ state }, row, id) => {
      const { waiting, releasedAt } = state.rows.get(row) as WaitingSettlement;
      const until = Number(id.split("/")[1]);
      state.rows.put(row, { waiting, releasedAt, until } satisfies WaitingSettlement);
      state.agenda.add("expiry", until, row);
    }),
    replacing("page/recent/", () => {}),
    replacing<Deposit>("deposit/", ({ state }, deposit, id) => putDeposit(state.rows, { ...deposit, id })),
  ];
}

function convertKeys(state: LedgerState, found: [string, SavedCounterSet][], since: number): void {
  const sets = found.map(
    ([row, saved]) => [row.slice("usage/".length), upgradeCounters(state.rows, saved, since)] as const,
  );
  for (const [key, saved] of sets) {
    state.rows.put(`usage/${key}`, saved);
    const open = saved.counters.map(([, , each]) => each as Tally).filter(({ opened }) => opened !== undefined);
    const closesAt = Math.min(NEVER, ...open.map(({ end = NEVER }) => end));
    if (closesAt < NEVER) state.agenda.add("closing", closesAt, key);
  }
  keepOpenings(state, `keys/${sets[0]?.[0]}`, sets, since);
}

function recordOf({ state, borrower }: Parts, ticket: Ticket, { resetAt: own }: Format1Progress): RequestRecord {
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
      const resets = per === "key" ? resetTimes(state.rows.get(`usage/${key}`)) : own;
      const resetAt = resets[`${KINDS[type].counter}:${name}`] ?? 0;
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
    id,
    at,
    key,
    charges,
    cost,
    step,
    state: stateOf(ticket),
    keepS: Math.ceil((keepUntil - at) / 1000),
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
function keepShare({ rows, agenda, now }: LedgerState, { id, at, version, lines, keepUntil }: Share): void {
  const until = Math.max(keepUntil, now + SHARE_MS);
  rows.put(`share/${id}`, { at, version, until, lines: lines.map(({ shared: _, ...line }) => line) });
  agenda.add("expiry", until, `share/${id}`);
}

/** Counts the messages that an account had not delivered in format 1. Of each request's, the highest version wins. */
export function countCarried({ state }: Parts, { messages }: Command<"carry">): void {
  const { now, counters, rows } = state;
  for (const message of messages as Share[]) {
    const known = rows.get<Share>(`share/${message.id}`);
    // With no row and its time past, this may be a repeat of what was counted and forgotten.
    if (known ? message.version <= known.version : message.keepUntil <= now) continue;
    const takenAt = known?.lines.length ? known.at : message.at;
    const move = ({ amount, held, slot, shared, ...line }: Line, sign: number): void => {
      const address = addressOf(line);
      if (shared && !counters.find(address))
        counters.open(address, { ...shared, rule: { ...shared.rule, unit: line.unit } });
      counters.post(address, {
        takenAt,
        used: held || slot ? 0 : sign * amount,
        held: held || slot ? sign * amount : 0,
      });
    };
    for (const line of message.lines) move(line, 1);
    for (const line of known?.lines ?? []) move(line, -1);
    keepShare(state, { ...message, at: takenAt });
  }
}
