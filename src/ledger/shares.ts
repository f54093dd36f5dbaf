import { type Check, check, refuse, refuses, repeatedRefusal, standing, take } from "./checks.ts";
import type { Mirror, Reserve, Result } from "./commands.ts";
import { type Decision, unavailable } from "./decision.ts";
import type { LimitCharge } from "./line.ts";
import { WITHDRAWN } from "./outbox.ts";
import { under } from "./rows.ts";
import type { InForce } from "./rules.ts";
import type { LedgerState } from "./state.ts";
import type { RequestRecords } from "./tickets.ts";

/** A team's or the platform's side of a shared limit. The account owns each request; this follows it. */
export class Shares {
  readonly #book: LedgerState;
  readonly #tickets: RequestRecords;

  constructor(book: LedgerState, tickets: RequestRecords) {
    this.#book = book;
    this.#tickets = tickets;
  }

  reserve({ id, lines, keepUntil }: Reserve): Decision {
    const book = this.#book;
    const checks = this.#checks(lines);
    const ticket = this.#tickets.get(id);
    if (ticket && ticket.version > 0) return unavailable("the reservation was cancelled");
    if (ticket) {
      const limits = checks.map((checked) => standing(book, { ...checked, over: false }));
      return { outcome: "admitted", at: ticket.at, limits };
    }
    const fate = book.recent.get(id)?.[2];
    const repeated = typeof fate === "string" ? repeatedRefusal(book, checks, fate) : undefined;
    if (repeated) return repeated;
    if (checks.some(refuses)) {
      const { decision, recorded } = refuse(book, checks, []);
      book.recent.add([id, book.now, decision.by], recorded);
      return decision;
    }
    this.#tickets.open({ id, at: book.now, lines: take(book, checks), version: 0, step: 0, keepUntil }, []);
    return { outcome: "admitted", at: book.now, limits: checks.map((checked) => standing(book, checked)) };
  }

  mirror({ id, version, at, lines, keepUntil }: Mirror): Result<"mirror"> {
    const book = this.#book;
    const known = this.#tickets.get(id);
    // If the limit was lifted after one try's reservation was withdrawn, the next try is admitted without one.
    const withdrawn = known?.version === WITHDRAWN && known.lines.length === 0;
    const ticket = withdrawn && version > WITHDRAWN ? undefined : known;
    if (ticket && version > ticket.version) {
      const counted = lines.filter(({ name }) => ticket.lines.some((line) => line.name === name));
      const changed = { ...ticket, version, keepUntil: Math.max(ticket.keepUntil, keepUntil) };
      this.#tickets.amend(changed, counted.map(asOwn));
    }
    // With no ticket and its time past, this may be a repeat of what was counted and forgotten.
    if (ticket || keepUntil <= book.now) return { outcome: "done" };
    // The first word of a request that was not reserved. One from a period that is over counts for nothing.
    const checks = this.#checks(lines).filter(({ counter }) => !counter.isPast?.(at));
    const over = checks
      .filter((checked) => checked.over && checked.limit.definition.shadow)
      .map((checked) => standing(book, checked));
    this.#tickets.open(
      { id, at: book.now, lines: take(book, checks), version, step: 0, keepUntil, due: known?.due },
      [],
    );
    return { outcome: "done", over };
  }

  /** Notes that an account has a key in this team, so that a change of overrides can reach it. */
  join(account: string): Result<"join"> {
    const { rows, head } = this.#book;
    if (!rows.get(`member/${account}`)) rows.put(`member/${account}`, account);
    return { outcome: "done", revision: head.profile.revision, overrides: head.profile.overrides };
  }

  leave(account: string): Result<"leave"> {
    this.#book.rows.delete(`member/${account}`);
    return { outcome: "done" };
  }

  members(after: string | undefined, limit: number): Result<"members"> {
    const items = this.#book.rows.list<string>(under("member/", after, limit)).map(([, account]) => account);
    return { outcome: "done", items, next: items.length === limit ? items.at(-1) : undefined };
  }

  #checks(lines: LimitCharge[]): Check[] {
    return lines.map((line) => check(this.#book, line.shared as InForce, asOwn(line)));
  }
}

/** The account decides when a slot ends, so none has a time here. */
function asOwn({ shared: _, slot, ...line }: LimitCharge): LimitCharge {
  return slot ? { ...line, held: true } : line;
}
