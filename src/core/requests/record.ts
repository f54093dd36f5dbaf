import type { PaidRequest } from "../history/entries.ts";
import { HOUR_MS } from "../limits/calendar.ts";
import {
  type Cost,
  costsMoney,
  type Definition,
  followsCost,
  type HoldTerms,
  isFinal,
  isInShadow,
  isShared,
  storedName,
  takesSlot,
} from "../limits/definition.ts";
import { isBilled, isRate } from "../limits/kinds.ts";
import type { Admit, ModelUse, Progress } from "../protocol/commands.ts";

/** Longer than any Worker keeps repeating or cancelling a command. */
export const RECENT_MS = 60_000;
/** How long a request with no slot to renew may wait for its actual cost. */
const AWAIT_COST_MS = HOUR_MS;

/** A limit that counts a request. */
export interface LimitCharge extends Pick<Definition, "name" | "storedAs" | "type" | "per" | "unit"> {
  /** Under `by`, the hash of the request's value. */
  hash?: string;
  /** The amount, where it does not follow the request's cost. */
  fixed?: number;
  /** For a batch: the most that it takes of the cost. */
  most?: number;
  /** It is billed or shared, and was admitted in shadow. */
  inShadow?: true;
  /** No response can give it back. */
  final?: true;
  /** Set for a slot, which is free this long after its last renewal. */
  ttlMs?: number;
  /** The team or the platform that counts it, and when by that object's clock, where that matters. */
  owner?: string;
  ownerAt?: number;
  /** How much of it a reset has wiped. A refund of that part would come out of later requests. */
  wiped?: number;
}

export type RequestState =
  /** Charged at what the Worker last reported. A hold that the origin turned down ends here too. */
  | { phase: "charged" }
  /** A hold is open. It is `reserved` until the origin accepts the work, and `held` from then on. */
  | { phase: "reserved" | "held" }
  /** The hold ran out: `overdue` before the origin had accepted the work, and `lapsed` after. */
  | { phase: "overdue" | "lapsed" }
  /** The hold was closed with no cost given, so a settlement may still give one. */
  | { phase: "released" }
  | { phase: "settled"; cost: Cost }
  | { phase: "cancelled" }
  /** A refusal that was counted, and so must not be counted again. */
  | { phase: "refused"; by: string };

/** All that an object knows of a request. Times are counted from `at`, so that like requests are stored alike. */
export interface RequestRecord {
  id: string;
  at: number;
  key?: string;
  route?: string;
  model?: string;
  tokens?: ModelUse["tokens"];
  charges: LimitCharge[];
  cost: Cost;
  /** The cost is a guess, since neither the origin nor a settlement gave one. */
  estimated?: true;
  /** The cost is an estimate that the Worker has yet to confirm or replace. */
  awaitsCost?: true;
  state: RequestState;
  hold?: HoldTerms & { id?: string; endsMs: number };
  /** The last of the Worker's updates that was applied. */
  step?: number;
  /** How many resets the object had seen when the record last changed. */
  resets?: number;
  /** The lease under which an isolate admitted it, and when the rate limits counted it, if that is known. */
  lease?: { id: string; backAt?: number };
  renewedMs?: number;
  /** How long it must stay on record, if that is longer than `RECENT_MS`. */
  keepS?: number;
}

export type RequestEvent =
  | { type: "progress"; step: number; progress: Progress }
  | { type: "named"; id: string }
  | { type: "settle"; cost: Cost; use?: ModelUse; estimated?: true }
  /** Ends the slots, the hold and the wait for a cost that have run out by `until`. */
  | { type: "expire"; until: number }
  | { type: "admit" | "renew" | "cancel" };

/** Hears of each change to a request. `before` is absent at its admission. */
export interface RequestListener {
  onRequest(before: RequestRecord | undefined, after: RequestRecord): void;
}

type Priced = Pick<Admit, "cost" | "amounts" | "values" | "hold">;

/** What a request asks of one limit at admission. */
export function amountFor({ name, unit }: Definition, { cost, amounts }: Priced): number {
  return amounts?.[name] ?? cost[unit] ?? 0;
}

export function chargeOf(definition: Definition, admission: Priced): LimitCharge {
  const { name, type, per, unit, ttlMs } = definition;
  const charge: LimitCharge = { name, type, per, unit };
  if (definition.storedAs) charge.storedAs = [storedName(definition)];
  if (definition.by) charge.hash = admission.values?.[name];
  if (takesSlot(definition, admission.hold !== undefined)) charge.ttlMs = ttlMs;
  if (charge.ttlMs !== undefined || !followsCost(definition)) charge.fixed = amountFor(definition, admission);
  else if (amountFor(definition, admission) < (admission.cost[unit] ?? 0))
    charge.most = amountFor(definition, admission);
  if (isBilled(type) ? isInShadow(definition) : definition.shadow && isShared(per)) charge.inShadow = true;
  if (isFinal(definition)) charge.final = true;
  return charge;
}

/** The record after an event. It is the only place where a request changes. */
export function transition(record: RequestRecord, event: RequestEvent, now: number): RequestRecord {
  const next = { ...record };
  const ageMs = now - record.at;
  const { phase } = record.state;
  switch (event.type) {
    case "progress": {
      const { cost, uncounted, ended, hold } = event.progress;
      next.step = event.step;
      Object.assign(next, event.progress.use);
      if (event.progress.hasCost) next.awaitsCost = undefined;
      const isGivenBack = ({ name, type }: LimitCharge): boolean =>
        uncounted.includes(name) && !(phase === "settled" && isBilled(type));
      next.charges = next.charges.filter((charge) => !isGivenBack(charge) && !(ended && charge.ttlMs));
      if (!(phase === "charged" || isHeld(record) || (phase === "overdue" && hold))) break;
      next.cost = cost;
      next.estimated = event.progress.estimated;
      if (!hold || !record.hold) break;
      next.state = { phase: !hold.open ? "charged" : phase === "charged" ? "released" : "held" };
      // A hold's time starts again when the origin accepts the work.
      if (next.state.phase === "held" && phase !== "held")
        next.hold = { ...record.hold, endsMs: ageMs + record.hold.ttlMs };
      if (!hold.open) next.keepS = undefined;
      break;
    }
    case "named":
      next.hold = record.hold && { ...record.hold, id: event.id };
      break;
    case "settle":
      next.cost = { ...record.cost, ...event.cost };
      next.awaitsCost = undefined;
      Object.assign(next, event.use);
      if (Object.keys(event.cost).length > 0) next.estimated = event.estimated;
      if (Object.keys(event.cost).length > 0) next.state = { phase: "settled", cost: event.cost };
      else
        next.state = { phase: phase === "held" || phase === "lapsed" || phase === "released" ? "released" : "charged" };
      break;
    case "expire": {
      const renewedAt = record.at + (record.renewedMs ?? 0);
      next.charges = next.charges.filter(({ ttlMs }) => ttlMs === undefined || renewedAt + ttlMs > event.until);
      // The Worker is gone, so no actual cost will come.
      if (record.awaitsCost && !isHeld(record)) {
        next.awaitsCost = undefined;
        next.estimated = true;
      }
      if (holdEndsAt(record) > event.until) break;
      next.state = { phase: phase === "held" ? "lapsed" : "overdue" };
      if (record.hold?.onExpiry === "charge" && record.charges.some(costsMoney)) next.estimated = true;
      break;
    }
    case "renew":
      next.renewedMs = ageMs;
      break;
    case "cancel":
      return {
        id: record.id,
        at: record.at,
        charges: [],
        cost: {},
        state: { phase: "cancelled" },
        keepS: seconds(ageMs + RECENT_MS),
      };
  }
  // Pending amounts and capacity last only as long as the hold.
  if (!isHeld(next)) next.charges = next.charges.filter(({ type, ttlMs }) => isRate(type) || isBilled(type) || ttlMs);
  const keepMs = Math.max(timeToKeepMs(next, ageMs), (next.keepS ?? 0) * 1000);
  if (keepMs > RECENT_MS) next.keepS = seconds(keepMs);
  return next;
}

const seconds = (ms: number): number => Math.ceil(ms / 1000);

function timeToKeepMs(record: RequestRecord, ageMs: number): number {
  const { charges, hold, renewedMs = 0 } = record;
  const holdMs = hold && isHeld(record) ? hold.endsMs : 0;
  const openMs = charges.reduce((most, { ttlMs }) => (ttlMs ? Math.max(most, renewedMs + ttlMs) : most), holdMs);
  // An update can stand in for a missing record, but not for its money, and only roughly for its part in another
  // object.
  const needsRecord = isPaid(record) || charges.some(({ owner, final }) => owner && !final);
  return Math.max(ageMs, openMs) + (needsRecord ? HOUR_MS : RECENT_MS);
}

export const NOTHING = { used: 0, held: 0 };

/** What the request has in one limit now. */
export function amountsOf(
  record: RequestRecord,
  { type, unit, fixed, most = Infinity }: LimitCharge,
): { used: number; held: number } {
  if (fixed !== undefined) return { used: fixed, held: 0 };
  const { phase } = record.state;
  const refunded = (phase === "overdue" || phase === "lapsed") && record.hold?.onExpiry === "refund";
  const amount = refunded ? 0 : Math.min(most, record.cost[unit] ?? 0);
  return isHeld(record) && !isRate(type) ? { used: 0, held: amount } : { used: amount, held: 0 };
}

/** What the request has been charged, by unit, however many of its limits count that unit. An open hold has none. */
export function chargedFor(record: RequestRecord): Cost {
  const charged: Cost = {};
  for (const charge of record.charges) {
    const { type, unit, fixed } = charge;
    if (fixed !== undefined || !(isRate(type) || isBilled(type))) continue;
    // The elements of a batch may fall under different limits, each of which has only its part.
    const sum = (charged[unit] ?? 0) + amountsOf(record, charge).used;
    charged[unit] = isHeld(record) ? 0 : Math.min(sum, record.cost[unit] ?? 0);
  }
  return charged;
}

/** What an open hold has set aside, by unit. */
export function heldFor(record: RequestRecord): Cost {
  const amounts = record.charges.map((charge) => [charge.unit, amountsOf(record, charge).held] as const);
  return Object.fromEntries(amounts.filter(([, held]) => held > 0));
}

export function isHeld({ state }: RequestRecord): boolean {
  return state.phase === "reserved" || state.phase === "held";
}

/** Whether something of it has yet to run out. */
export function isOpen(record: RequestRecord): boolean {
  return isHeld(record) || abandonedAt(record) < Infinity;
}

/** Whether it costs money, or holds something that is billed. Such a request can be settled later. */
export function isPaid({ charges, hold }: RequestRecord): boolean {
  return charges.some((charge) => costsMoney(charge) || (hold !== undefined && isBilled(charge.type)));
}

export function isBilledByEstimate(record: RequestRecord): boolean {
  if (!record.estimated) return false;
  const charged = chargedFor(record);
  return record.charges.some((charge) => costsMoney(charge) && (charged[charge.unit] ?? 0) > 0);
}

export function paidRequestOf(record: RequestRecord): PaidRequest {
  const { id, at, key, route, model, tokens, awaitsCost: running } = record;
  const held = isHeld(record) ? heldFor(record) : undefined;
  return {
    id,
    at,
    key,
    route,
    model,
    tokens,
    cost: chargedFor(record),
    held,
    estimated: isBilledByEstimate(record),
    running,
  };
}

export function holdEndsAt(record: RequestRecord): number {
  return record.hold && isHeld(record) ? record.at + record.hold.endsMs : Infinity;
}

/** When its Worker is taken to be gone, with no further word: a slot runs out, or the wait for its cost in money does. */
export function abandonedAt({ at, charges, renewedMs = 0, awaitsCost, hold }: RequestRecord): number {
  const slotMs = charges.reduce((least, { ttlMs = Infinity }) => Math.min(least, ttlMs), Infinity);
  if (slotMs < Infinity) return at + renewedMs + slotMs;
  return awaitsCost && !hold && charges.some(costsMoney) ? at + AWAIT_COST_MS : Infinity;
}

export function keptUntil({ at, keepS }: RequestRecord): number {
  return at + (keepS === undefined ? RECENT_MS : keepS * 1000);
}
