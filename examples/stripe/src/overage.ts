import { DurableObject } from "cloudflare:workers";
import type { Env } from "./env.ts";
import { checkCustomer, type MeterEvent, meterTotal, sendMeterEvent } from "./stripe.ts";

const HOUR_MS = 3_600_000;
/** Stripe refuses a repeated identifier for 24 hours. */
const SAFE_TO_REPEAT_MS = 23 * HOUR_MS;
/** How long Stripe is given to add an event to its totals. */
const TOTALS_LAG_MS = HOUR_MS;
/** By default, Stripe finalizes an invoice an hour after its period ends. */
const INVOICE_OPEN_MS = 0.75 * HOUR_MS;

/** The fields of `period.closed` that are read here. */
export interface ClosedPeriod {
  account: string;
  limit: string;
  key?: string;
  unit?: string;
  end: string;
  overage: number;
  revision: number;
}

/** A meter event that Stripe may or may not have. */
interface Pending extends MeterEvent {
  periodEnd: number;
  firstSentAt: number;
  lastSentAt: number;
}

/** The sum of the events that Stripe is known to have for a customer. None has a timestamp before `since`. */
interface Confirmed {
  total: number;
  since: number;
}

/** One account's billed overage. It remembers for good what Stripe remembers for a day. */
export class Overage extends DurableObject<Env> {
  readonly #rows = this.ctx.storage.kv;
  #last: Promise<unknown> = Promise.resolve();

  /** Resolves once Stripe has this revision's overage, or a later one's. Deliveries take turns. */
  bill(period: ClosedPeriod): Promise<void> {
    const turn = this.#last.then(() => this.#bill(period));
    this.#last = turn.catch(() => {});
    return turn;
  }

  async #bill({ account, limit, key, unit, end, overage, revision }: ClosedPeriod): Promise<void> {
    await this.#sendPending();
    const row = `period/${JSON.stringify([end, limit, key, unit])}`;
    const billed = this.#rows.get<{ overage: number; revision: number }>(row) ?? { overage: 0, revision: 0 };
    if (revision <= billed.revision) return;
    // The meter adds its events up, so a correction sends the difference, which may be negative.
    const value = overage - billed.overage;
    if (value !== 0) {
      const customer = await this.env.CUSTOMERS.get(account);
      if (!customer) throw new Error(`Account ${account} has overage, and no customer in CUSTOMERS`);
      await checkCustomer(this.env, customer);
      const now = Date.now();
      const event = { identifier: crypto.randomUUID(), customer, value, periodEnd: Date.parse(end) };
      this.#rows.put<Pending>("pending", { ...event, firstSentAt: now, lastSentAt: now });
      if (value < 0 && now >= event.periodEnd + INVOICE_OPEN_MS)
        console.warn(JSON.stringify({ event: "lowered_after_invoice", account, customer, end, value }));
    }
    // Writes with no `await` between them are stored together, and before any call that follows them leaves.
    this.#rows.put(row, { overage, revision });
    await this.#sendPending();
  }

  /** At most one event is in doubt at a time, so the customer's total can tell whether it arrived. */
  async #sendPending(): Promise<void> {
    const pending = this.#rows.get<Pending>("pending");
    if (!pending) return;
    const row = `customer/${pending.customer}`;
    const confirmed = this.#rows.get<Confirmed>(row) ?? {
      total: 0,
      since: pending.firstSentAt - INVOICE_OPEN_MS - 1000,
    };
    const mayBeForgotten = Date.now() >= pending.firstSentAt + SAFE_TO_REPEAT_MS;
    if (!mayBeForgotten || !(await this.#hasArrived(pending, confirmed))) {
      const now = Date.now();
      const firstSentAt = mayBeForgotten ? now : pending.firstSentAt;
      this.#rows.put<Pending>("pending", { ...pending, firstSentAt, lastSentAt: now });
      // An event dated in a period whose invoice is final is never billed, so a late one goes on the next invoice.
      const at = now < pending.periodEnd + INVOICE_OPEN_MS ? pending.periodEnd - 1000 : now;
      await sendMeterEvent(this.env, pending, at);
    }
    this.#rows.put<Confirmed>(row, { ...confirmed, total: confirmed.total + pending.value });
    this.#rows.delete("pending");
  }

  async #hasArrived(
    { identifier, customer, value, lastSentAt }: Pending,
    { total, since }: Confirmed,
  ): Promise<boolean> {
    if (Date.now() < lastSentAt + TOTALS_LAG_MS)
      throw new Error(`Meter event ${identifier} waits for Stripe's total of ${customer} to catch up`);
    const found = await meterTotal(this.env, customer, since, Date.now());
    if (found !== total && found !== total + value)
      throw new Error(`Stripe's total of ${customer} is ${found}, and should be ${total} or ${total + value}`);
    return found !== total;
  }
}
