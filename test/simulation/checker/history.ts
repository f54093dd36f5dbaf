import { Books } from "./books.ts";
import { Days } from "./days.ts";
import { UNLIMITED } from "./meters.ts";

const overageOf = ({ used, inShadow = 0, included, shadow }) => (shadow ? 0 : Math.max(0, used - inShadow - included));

const periodId = ({ limit, key, end }) => `${limit}/${key ?? ""}/${end}`;

function hasFigures(shown, expected) {
  if (!shown || !expected) return false;
  const isSame = ["start", "used", "included", "shadow"].every((name) => shown[name] === expected[name]);
  return isSame && shown.overage === overageOf(expected);
}

/** An event's period, with times and amounts as numbers. */
function parsePeriod({ start, end, included, ...rest }) {
  const times = { start: Date.parse(start), end: end === null ? Infinity : Date.parse(end) };
  return { ...rest, ...times, included: included === "unlimited" ? UNLIMITED : included };
}

/** Books that also know what one life of an account should have on record: its days, its ended periods and its events. */
export class HistoryBooks extends Books {
  days = new Days(this.verdict);
  /** By period, the highest revision that the receiver has accepted. */
  #closed = new Map();
  #alerted = new Set();

  step(step) {
    this.days.beginStep(step.loaded);
    super.step(step);
    if (step.wrote) this.days.stored();
  }

  placeOf({ caller, limits }) {
    return { at: this.now, key: caller?.key, route: limits.route };
  }

  /** Refusals that an isolate gave by itself. An account that has admitted nothing takes them for an erased one's. */
  refused({ at, key, route, count }) {
    this.days.count({ at: Math.min(at, this.now), key, route }, "refused", count, this.requests.size > 0);
  }

  usage(command, result) {
    this.days.check(command, result);
  }

  periods(_, { items }) {
    const shown = items.map((each) => ({ ...each, overage: overageOf(each) }));
    const byId = new Map(shown.map((period) => [periodId(period), period]));
    this.verdict.expect(byId.size === items.length, "accounted for: a period is listed once", () => items);
    this.#checkPeriods(byId, this.now, "accounted for: an ended period has what its limit charged", true);
  }

  /** The object sends an event, which the receiver may turn down. */
  deliver({ body: { type, data }, accepted }) {
    const period = parsePeriod(data);
    const id = periodId(period);
    const meter = this.meters.get(data.key ? `${data.limit}/${data.key}` : data.limit);
    if (type === "limit.reached") {
      const isReached = this.mayAlert(meter, period);
      this.verdict.expect(isReached, "events: an alert comes only for what was reached", () => data);
      if (accepted) this.#alerted.add(`${id}/${data.percent}`);
    } else {
      this.verdict.expect(period.end <= this.now, "events: a period closes only once it has ended", () => data);
      const isShadow = this.endedPeriods(meter, this.now).some(({ end, shadow }) => end === period.end && shadow);
      this.verdict.expect(!isShadow, "events: a period in shadow sends none", () => data);
      if (accepted && period.revision > (this.#closed.get(id)?.revision ?? 0)) this.#closed.set(id, period);
    }
  }

  /** Every period has long been over, and nobody has called the account since. */
  checkDelivered(time) {
    this.#checkPeriods(this.#closed, time, "events: a period's last event has its final figures", false);
    for (const meter of this.meters.values())
      for (const { end, percent, isDue } of meter.alerts?.values() ?? []) {
        const id = `${periodId({ limit: meter.definition.name, key: meter.key, end })}/${percent}`;
        if (isDue) this.verdict.expect(this.#alerted.has(id), "events: each alert is delivered", () => id);
      }
  }

  mayAlert(meter, { end, percent }) {
    return meter?.alerts.has(`${end}/${percent}`);
  }

  endedPeriods(meter, now) {
    return meter.ended?.(now) ?? [];
  }

  /** A period that ended with nothing used may be left out. */
  #checkPeriods(shown, now, check, withShadow) {
    const expected = new Map();
    for (const meter of this.meters.values())
      for (const period of this.endedPeriods(meter, now)) {
        const id = periodId({ limit: meter.definition.name, key: meter.key, end: period.end });
        if ((period.used > 0 && (withShadow || !period.shadow)) || shown.has(id)) expected.set(id, period);
      }
    for (const id of new Set([...expected.keys(), ...shown.keys()])) {
      const detail = () => ({ id, expected: expected.get(id), shown: shown.get(id) });
      this.verdict.expect(hasFigures(shown.get(id), expected.get(id)), check, detail);
    }
  }
}
