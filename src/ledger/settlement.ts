import { awaitsStatus, type Cost, isShared, type PenaltyTerms } from "../limits/definition.ts";
import { isBilled, isRate } from "../limits/kinds.ts";
import type { HoldName, Progress, Rejected, Result, Settle, Update } from "./commands.ts";
import { OTHERS_DUE, schedule } from "./due.ts";
import { atCost, chargeOf, type LimitCharge, withoutHold } from "./line.ts";
import type { LedgerState } from "./state.ts";
import { keepUntil, nameRow, type RequestRecord, type RequestRecords, recount } from "./tickets.ts";

/** A hold's name leads to its request, or to a settlement that came before the name was known. */
type Name = { requestId: string } | { waiting: Cost; due: string; releasedAt?: number };

/** Everything that changes a request after its admission. */
export class Settlement {
  readonly #book: LedgerState;
  readonly #tickets: RequestRecords;

  constructor(book: LedgerState, tickets: RequestRecords) {
    this.#book = book;
    this.#tickets = tickets;
  }

  update(command: Update): void {
    const book = this.#book;
    const { admission, step, after } = command;
    const stepId = (number: number): string => `${admission.id}/${number}`;
    if (book.recent.get(stepId(step))) return;
    if (after.hasStatus && !command.before.hasStatus) this.#tellPenalties(command);
    const ticket = this.#tickets.get(admission.id);
    if (!ticket) {
      book.remember(stepId(step), null);
      this.#updateWithoutTicket(command);
    } else if (step > ticket.step) {
      // This step holds all before it, which must not apply again once the ticket is gone.
      while (ticket.step < step) book.remember(stepId(++ticket.step), null);
      this.#updateTicket(ticket, after);
    }
  }

  renew(id: string): void {
    const { now } = this.#book;
    const ticket = this.#tickets.get(id);
    if (!ticket?.lines.some((line) => line.slot)) return;
    const lines = ticket.lines.map((line) =>
      line.slot ? { ...line, slot: { ...line.slot, until: now + line.slot.ttlMs } } : line,
    );
    ticket.keepUntil = Math.max(ticket.keepUntil, keepUntil(lines, ticket.hold, now));
    this.#tickets.amend(ticket, lines);
  }

  /** Undoes an admission whose answer the Worker never saw, or blocks one that has yet to arrive. */
  cancel(id: string): void {
    const book = this.#book;
    const [, at = 0, fate] = book.recent.get(id) ?? [];
    if (fate === null || typeof fate === "string") return;
    const ticket = this.#tickets.get(id);
    if (ticket) this.#tickets.amend({ ...ticket, hold: undefined, keepUntil: 0 }, []);
    else {
      // Slots and holds without a ticket have expired, and are free already.
      for (const [name, type, amount, key] of fate?.filter(([, type]) => isRate(type) || isBilled(type)) ?? []) {
        const line: LimitCharge = { name, type, amount, per: key === undefined ? "account" : "key", unit: "" };
        recount(book, { at, key, lines: [line] }, []);
      }
    }
    book.remember(id, null);
  }

  settle(command: Settle): Result<"settle"> {
    const { target, cost } = command;
    const name = "requestId" in target ? target : this.#book.rows.get<Name>(nameRow(target));
    if (!name || "waiting" in name) return this.#wait(command, name);
    const { requestId } = name;
    const ticket = this.#tickets.get(requestId);
    if (!ticket) {
      const message = `No request ${requestId} can be settled: it cost no money and held nothing, or it is too old`;
      return { outcome: "rejected", reason: "missing", message };
    }
    if (ticket.settled) return conflict(ticket.settled, cost) ?? { outcome: "done", status: "repeated" };
    this.#tickets.amend(ticket, settled(ticket, ticket.lines, cost));
    return { outcome: "done", status: "settled" };
  }

  #wait({ target, cost, waitMs, release }: Settle, earlier?: Extract<Name, { waiting: Cost }>): Result<"settle"> {
    const { rows, now } = this.#book;
    const waiting = { outcome: "done", status: "waiting" } as const;
    if (earlier && earlier.releasedAt === undefined) return conflict(earlier.waiting, cost) ?? waiting;
    if (waitMs === 0)
      return {
        outcome: "rejected",
        reason: "missing",
        message: "There is no such hold, and no route makes one of that kind",
      };
    if (earlier) rows.delete(earlier.due);
    const row = nameRow(target as HoldName);
    const due = schedule(this.#book, OTHERS_DUE, now + waitMs, row);
    rows.put(row, { waiting: cost, due, releasedAt: release && now } satisfies Name);
    return waiting;
  }

  #tellPenalties({ admission: { limits, caller }, at, after }: Update): void {
    const book = this.#book;
    for (const { name, per, penalty } of book.definitions(limits, false).filter(awaitsStatus)) {
      if (caller && isShared(per)) continue;
      const scope = book.scope(per === "key" ? caller?.key : undefined);
      scope.penalty(name).decide(book.now, penalty as PenaltyTerms, at, !after.uncounted.includes(name));
      scope.changed = true;
    }
  }

  #updateWithoutTicket({ admission, at, before, after }: Update): void {
    const { limits, cost, caller } = admission;
    const lines = this.#book
      .definitions(limits, false)
      .filter(({ type }) => isRate(type) || isBilled(type))
      .filter(({ per }) => !(caller && isShared(per)) && (per !== "key" || caller?.key !== undefined))
      .map((definition) => chargeOf(definition, cost, false, at));
    const counted = (progress: Progress): LimitCharge[] => atCost(stillCounted(lines, progress), progress.cost);
    recount(this.#book, { at, key: caller?.key, lines: counted(before) }, counted(after));
  }

  #updateTicket(ticket: RequestRecord, progress: Progress): void {
    const { now } = this.#book;
    const { hold } = ticket;
    let lines = stillCounted(ticket.lines, progress).filter((line) => !(progress.ended && line.slot));
    if (hold?.lapsed && !hold.answered && progress.hold?.open) {
      // It ran out before the origin answered. What is billed is held again, for its whole time.
      lines = lines.map((line) => (isBilled(line.type) ? { ...line, held: true } : line));
      Object.assign(hold, { open: true, lapsed: undefined });
    }
    const learnt = !hold || hold.open || (progress.hold !== undefined && !hold.answered);
    if (!ticket.settled && learnt) {
      lines = atCost(lines, progress.cost);
      if (hold) hold.lapsed = undefined;
    }
    if (hold && progress.hold) {
      if (hold.open && !progress.hold.open) {
        hold.open = false;
        lines = withoutHold(lines);
        ticket.keepUntil = keepUntil(lines, undefined, now);
      } else if (hold.open && !hold.answered) {
        hold.expiresAt = now + hold.ttlMs;
        ticket.keepUntil = keepUntil(lines, hold, now);
      }
      hold.answered = progress.hold.open;
      if (progress.hold.id !== undefined && hold.id === undefined) lines = this.#name(ticket, lines, progress.hold.id);
    } else if (!hold) ticket.keepUntil = keepUntil(lines, undefined, now);
    this.#tickets.amend(ticket, lines);
  }

  #name(ticket: RequestRecord, lines: LimitCharge[], id: string): LimitCharge[] {
    const { rows, now } = this.#book;
    const hold = ticket.hold as NonNullable<RequestRecord["hold"]>;
    const row = nameRow({ kind: hold.kind, id });
    const name = rows.get<Name>(row);
    if (name && "requestId" in name) {
      // The origin answered a retry with work that is held, or paid for, already.
      if (ticket.settled) return lines;
      ticket.keepUntil = keepUntil(lines, undefined, now);
      return settled(ticket, lines, Object.fromEntries(lines.map(({ unit }) => [unit, 0])));
    }
    hold.id = id;
    rows.put(row, { requestId: ticket.id } satisfies Name);
    if (name) rows.delete(name.due);
    return name && !ticket.settled && ticket.at < (name.releasedAt ?? Infinity)
      ? settled(ticket, lines, name.waiting)
      : lines;
  }
}

function stillCounted(lines: LimitCharge[], { uncounted }: Progress): LimitCharge[] {
  return lines.filter((line) => !uncounted.includes(line.name));
}

/** With no cost, the hold closes at its estimate, and a settlement that knows better may still come. */
function settled(ticket: RequestRecord, lines: LimitCharge[], cost: Cost): LimitCharge[] {
  const { hold } = ticket;
  if (Object.keys(cost).length > 0) ticket.settled = cost;
  if (hold) ticket.hold = { ...hold, open: false, lapsed: undefined };
  return withoutHold(atCost(lines, { ...hold?.lapsed, ...cost }));
}

function conflict(first: Cost, second: Cost): Rejected | undefined {
  if (Object.keys({ ...first, ...second }).every((unit) => first[unit] === second[unit])) return undefined;
  return { outcome: "rejected", reason: "conflict", message: `Already settled, at ${JSON.stringify(first)}` };
}
