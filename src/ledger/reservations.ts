import type { Reserve } from "./commands.ts";
import { type Decision, type Unavailable, unavailable } from "./decision.ts";
import { isEnforcedShare, type LimitCharge } from "./line.ts";
import { LATE_MS, type Outbox, WITHDRAWN } from "./outbox.ts";
import { type AdmissionPlan, linesOf } from "./plan.ts";
import type { LedgerState } from "./state.ts";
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
  readonly #book: LedgerState;
  readonly #outbox: Outbox;
  readonly #underWay = new Map<string, { plan: AdmissionPlan; reservations: Reservation[] }>();

  constructor(book: LedgerState, outbox: Outbox) {
    this.#book = book;
    this.#outbox = outbox;
  }

  has(id: string): boolean {
    return this.#underWay.has(id);
  }

  begin(id: string, plan: AdmissionPlan): Reserving | Waiting | Unavailable {
    if (this.#crowdedOut(plan)) return { outcome: "wait" };
    const until = keepUntil(linesOf(plan), plan.hold, this.#book.now) + LATE_MS;
    const reservations = (["team", "platform"] as const).flatMap((per): Reservation[] => {
      const lines = plan.shares.filter((line) => line.per === per);
      if (!lines.some(isEnforcedShare)) return [];
      const object = sharedObject(lines[0] as LimitCharge, plan.team) as string;
      return [{ object, command: { op: "reserve", id, lines, keepUntil: until } }];
    });
    if (reservations.some(({ object }) => this.#outbox.has(object, id))) {
      return unavailable("an earlier reservation for this request is being cancelled");
    }
    // Each cancel is stored before its reservation leaves, and dropped on admission: a crash leaks nothing.
    for (const reservation of reservations) this.#oweCancel(reservation, false);
    this.#underWay.set(id, { plan, reservations });
    return { outcome: "reserve", reservations };
  }

  /** Has `decide` settle the request, given its draft and the objects asked. Unless it admits, they are given back. */
  end(id: string, answers: Decision[], decide: (plan: AdmissionPlan, objects: string[]) => Decision): Decision {
    const waiting = this.#underWay.get(id);
    if (!waiting) return unavailable("the object restarted during a reservation");
    this.#underWay.delete(id);
    const decision = decide(
      waiting.plan,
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
  #crowdedOut({ checks }: AdmissionPlan): boolean {
    const ahead = [...this.#underWay.values()].flatMap(({ plan }) => plan.checks);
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
