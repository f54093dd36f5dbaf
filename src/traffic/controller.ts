import { FairShare, type ShareStatus } from "./fair-share/fair-share.ts";
import type { Answer, Report } from "./report.ts";

/** Each isolate is given its own turn to report, and turns are this far apart. So there are at most 250 a second. */
const TURN_MS = 4;
/** How long an isolate waits between reports: with no fair share, with room, and while calls are shed. */
const WAIT_MS = { watching: 2000, room: 1000, shedding: 500 };
/** With more isolates than this, reports of surges could add up to more than the turns allow. */
const MAX_SURGING = 40;
/** A steady isolate's next report may be this much later than its turn. */
const TRIP_MS = 400;
/** A report that took this long to come says nothing of the present. */
const LATE_MS = 3000;
/** Past this many isolates, the reports of more are left out of the shares, so that memory stays bounded. */
const MAX_ISOLATES = 5000;
/** A limit that no report has named for this long is forgotten. */
const FORGET_MS = 60_000;

/** Turns the isolates' reports into shares. It is pure: time is an argument, and it stores nothing. */
export class Controller {
  readonly #limits = new Map<string, { share: FairShare; heardAt: number }>();
  /** When each isolate's latest report stops standing for its traffic. */
  readonly #isolates = new Map<string, number>();
  #lastTurnAt = 0;
  #updateAt = 0;
  #lagMs = 0;

  statuses(now: number): ShareStatus[] {
    this.#update(now);
    return [...this.#limits.values()].map(({ share }) => share.status);
  }

  take({ isolate, at, spanMs, isSteady, shares }: Report, now: number): Answer {
    const waitMs = this.#nextTurn(this.#isolates.size, now, shares.length > 0);
    const hasPlace = this.#isolates.has(isolate) || this.#isolates.size < MAX_ISOLATES;
    if (hasPlace && now - at < LATE_MS) {
      const until = now + (isSteady ? waitMs + TRIP_MS : spanMs);
      this.#isolates.set(isolate, until);
      for (const { share } of this.#limits.values()) share.forget(isolate);
      for (const report of shares) {
        const share = this.#limits.get(report.name)?.share ?? new FairShare(report.name, now);
        this.#limits.set(report.name, { share, heardAt: now });
        share.take(isolate, report, spanMs, until, now);
        if (share.status.total === 0) this.#updateAt = 0;
      }
    }
    this.#update(now);
    return {
      waitMs,
      wantsSurges: this.#isolates.size <= MAX_SURGING,
      shares: [...this.#limits].flatMap(([name, { share }]): Answer["shares"] =>
        share.shares ? [[name, share.shares]] : [],
      ),
    };
  }

  #nextTurn(isolates: number, now: number, hasShares: boolean): number {
    const isTight = [...this.#limits.values()].some(({ share }) => share.shares || share.status.overloaded);
    const leastMs = WAIT_MS[isTight ? "shedding" : hasShares ? "room" : "watching"];
    // A few isolates need not queue for turns.
    const at = isolates <= MAX_SURGING ? now + leastMs : Math.max(now + leastMs, this.#lastTurnAt + TURN_MS);
    this.#lastTurnAt = at;
    this.#lagMs = at - now;
    return at - now;
  }

  /** The work grows with the isolates, so the more there are, the less often it is done. */
  #update(now: number): void {
    if (now < this.#updateAt) return;
    this.#updateAt = now + Math.min(1000, 20 + this.#isolates.size * 2);
    for (const [isolate, until] of this.#isolates) if (until <= now) this.#isolates.delete(isolate);
    for (const [name, { share, heardAt }] of this.#limits) {
      if (now - heardAt > FORGET_MS) this.#limits.delete(name);
      else share.update(now, this.#lagMs);
    }
  }
}
