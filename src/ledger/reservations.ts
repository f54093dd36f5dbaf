import type { Book } from "./book.ts";
import type { Reserve } from "./commands.ts";
import { type Decision, type Unavailable, unavailable } from "./decision.ts";
import { type Draft, linesOf } from "./draft.ts";
import { isEnforcedShare, type Line } from "./line.ts";
import { LATE_MS, type Outbox, WITHDRAWN } from "./outbox.ts";
import { keepUntil, sharedObject } from "./tickets.ts";

export interface Reservation {
  object: string;
  command: Reserve;
}

/** Ask these objects in order, up to a refusal, and then conclude. */
export interface Reserving {
  outcome: "reserve";
  reservations: Reservation[];
}

/** Try again once a reservation that is under way has concluded. */
export interface Waiting {
  outcome: "wait";
}

/** An account's side of finite shared limits: the requests that passed here and are waiting for other objects. */
export class Reservations {
  readonly #book: Book;
  readonly #outbox: Outbox;
  readonly #underWay = new Map<string, { draft: Draft; reservations: Reservation[] }>();

  constructor(book: Book, outbox: Outbox) {
    this.#book = book;
    this.#outbox = outbox;
  }

  has(id: string): boolean {
    return this.#underWay.has(id);
  }

  begin(id: string, draft: Draft): Reserving | Waiting | Unavailable {
    if (this.#crowdedOut(draft)) return { outcome: "wait" };
    const until = keepUntil(linesOf(draft), draft.hold, this.#book.now) + LATE_MS;
    const reservations = (["team", "platform"] as const).flatMap((per): Reservation[] => {
      const lines = draft.shares.filter((line) => line.per === per);
      if (!lines.some(isEnforcedShare)) return [];
      const object = sharedObject(lines[0] as Line, draft.team) as string;
      return [{ object, command: { op: "reserve", id, lines, keepUntil: until } }];
    });
    if (reservations.some(({ object }) => this.#outbox.has(object, id))) {
      return unavailable("an earlier reservation for this request is being cancelled");
    }
    // Each cancel is stored before its reservation leaves, and dropped on admission: a crash leaks nothing.
    for (const reservation of reservations) this.#oweCancel(reservation, false);
    this.#underWay.set(id, { draft, reservations });
    return { outcome: "reserve", reservations };
  }

  /** Has `decide` settle the request, given its draft and the objects asked. Unless it admits, they are given back. */
  end(id: string, answers: Decision[], decide: (draft: Draft, objects: string[]) => Decision): Decision {
    const waiting = this.#underWay.get(id);
    if (!waiting) return unavailable("the object restarted during a reservation");
    this.#underWay.delete(id);
    const decision = decide(
      waiting.draft,
      waiting.reservations.map(({ object }) => object),
    );
    for (const [index, reservation] of waiting.reservations.entries()) {
      const outcome = answers[index]?.outcome ?? "refused";
      if (decision.outcome === "admitted" || outcome === "refused") this.#outbox.drop(reservation.object, id);
      else this.#oweCancel(reservation, outcome === "admitted");
    }
    return decision;
  }

  /**
   * Whether the requests ahead may use up an own limit. Reserving for this one now could then deny
   * another account room that is about to be given back.
   */
  #crowdedOut({ checks }: Draft): boolean {
    const ahead = [...this.#underWay.values()].flatMap(({ draft }) => draft.checks);
    return checks.some(({ counter, line, limit }) => {
      const amount = ahead.reduce((sum, other) => sum + (other.counter === counter ? other.line.amount : 0), 0);
      return amount > 0 && !limit.definition.shadow && counter.waitMs(amount + line.amount) > 0;
    });
  }

  #oweCancel({ object, command: { id, keepUntil } }: Reservation, urgent: boolean): void {
    this.#outbox.put(
      object,
      { op: "mirror", id, version: WITHDRAWN, at: this.#book.now, lines: [], keepUntil },
      urgent,
    );
  }
}
