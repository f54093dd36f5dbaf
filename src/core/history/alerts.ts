import type { Entry } from "../counters/counter-set.ts";
import type { CounterListener, Posting } from "../counters/counters.ts";
import type { Surroundings } from "../ledger/surroundings.ts";
import { HOUR_MS } from "../limits/calendar.ts";
import { UNLIMITED } from "../limits/rule.ts";
import { isBilledByEstimate, paidRequestOf, type RequestListener, type RequestRecord } from "../requests/record.ts";
import type { Alert } from "./entries.ts";
import type { Outbox } from "./outbox.ts";

/** What is stored beside a counter that has alerts. */
export interface AlertState {
  /** By the hour of their admission: how much of the usage is estimates that await their actual cost. */
  estimates?: Record<number, number>;
  /** For a quota: when the period began that this state is of, and the highest percentage that has had its alert. */
  start?: number;
  percent?: number;
  /** For a balance: its `alert_below`, and how it has stood to that. A `new` one has never been that high. */
  below?: number;
  level?: "new" | "above" | "low";
  /** The deposits when a refusal last had an alert. */
  refusedWith?: number;
}

/** Makes the events that warn of usage, and of bills by estimate. Only final usage counts, so no hold or estimate does. */
export class Alerts implements CounterListener, RequestListener {
  readonly #around: Surroundings;
  readonly #events: Outbox;

  constructor(around: Surroundings, events: Outbox) {
    this.#around = around;
    this.#events = events;
  }

  onRequest(before: RequestRecord | undefined, after: RequestRecord): void {
    if (before && isBilledByEstimate(after) && !isBilledByEstimate(before))
      this.#events.add({ type: "request.estimated", request: paidRequestOf(after) });
  }

  onChange(entry: Entry, posting?: Posting): void {
    const { counter } = entry;
    const { alertAt, alertBelow } = counter.rule;
    if (!entry.alerts && !alertAt && alertBelow === undefined) return;
    if (posting && counter.isPast?.(posting.takenAt)) return;
    const start = counter.period?.start;
    const state = entry.alerts && entry.alerts.start === start ? entry.alerts : { start };
    entry.alerts = state;
    const used = counter.usage().used - this.#estimated(state, posting);
    if (counter.periodEnd === undefined) this.#watchBalance(entry, state, used);
    else this.#watchQuota(entry, state, used);
  }

  /** A balance that cannot pay for a call is low, whatever it has left. That is said once between deposits. */
  onRefusal(entry: Entry): void {
    const { rule, deposited } = entry.counter;
    const { level, refusedWith } = entry.alerts ?? {};
    if (rule.alertBelow === undefined || level === "low" || refusedWith === deposited) return;
    entry.alerts = { ...entry.alerts, below: rule.alertBelow, refusedWith: deposited };
    this.#sendLow(entry, rule.alertBelow);
  }

  #watchQuota(entry: Entry, state: AlertState, used: number): void {
    const { period, rule } = entry.counter;
    const { limit } = entry.counter.usage();
    if (!period || used <= 0 || limit === UNLIMITED) return;
    for (const percent of rule.alertAt ?? []) {
      if (percent <= (state.percent ?? 0) || BigInt(used) * 100n < BigInt(percent) * BigInt(limit)) continue;
      state.percent = percent;
      this.#send(entry, {
        type: "limit.reached",
        percent,
        ...period,
        used,
        included: Math.max(period.included, limit),
      });
    }
  }

  /** A balance is still watched while its alert is off, so that a top-up in that time is not missed. */
  #watchBalance(entry: Entry, state: AlertState, used: number): void {
    const { rule, deposited = 0 } = entry.counter;
    const below = rule.alertBelow ?? (state.below as number);
    state.below = below;
    state.level ??= deposited >= below ? "above" : "new";
    if (deposited - used >= below) state.level = "above";
    else if (state.level === "above" && rule.alertBelow !== undefined) {
      state.level = "low";
      this.#sendLow(entry, below);
    }
  }

  #sendLow(entry: Entry, below: number): void {
    this.#send(entry, { type: "balance.low", remaining: entry.counter.usage().remaining, below });
  }

  #send({ limit, value, counter: { rule } }: Entry, alert: Alert): void {
    this.#events.add({ ...alert, limit: rule.name ?? limit, unit: rule.unit, key: value });
  }

  /** An estimate that is still waiting after an hour or two has lost its Worker, and stands as the bill. */
  #estimated(state: AlertState, posting: Posting | undefined): number {
    if (!state.estimates && !posting?.estimated) return 0;
    const estimates = { ...state.estimates };
    if (posting?.estimated) {
      const hour = Math.floor(posting.takenAt / HOUR_MS);
      estimates[hour] = (estimates[hour] ?? 0) + posting.estimated;
    }
    const since = Math.floor(this.#around.now / HOUR_MS) - 1;
    const live = Object.entries(estimates).filter(([hour, amount]) => Number(hour) >= since && amount > 0);
    state.estimates = live.length > 0 ? Object.fromEntries(live) : undefined;
    return live.reduce((sum, [, amount]) => sum + amount, 0);
  }
}
