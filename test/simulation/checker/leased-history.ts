import { HistoryBooks } from "./history.ts";

/**
 * The record of the account whose limits are leased. A lease costs all of its amount until it comes back.
 * Only the daily quota has a meter here, since the other has no period that ends, and is reset.
 */
export class LeasedHistory extends HistoryBooks {
  /** The object's own admissions and its leases, by id. */
  requests = new Map();

  admit(command, { outcome, at }) {
    const place = this.placeOf(command);
    if (outcome === "refused" || outcome === "suspended") this.days.count(place, "refused", 1);
    if (outcome !== "admitted") return;
    const known = this.requests.get(command.id);
    if (!known || known.place.at !== at) {
      this.days.count(place, "admitted", 1);
      this.#open(command, command.cost, false);
    } else if (this.#mayBeForgotten(known) && at === this.now) this.days.count(place, "admitted", 1, false);
  }

  cancel({ id }) {
    const request = this.requests.get(id);
    if (!request || request.isOver) return;
    this.days.count(request.place, "admitted", -1, !this.#mayBeForgotten(request));
    this.#charge(Object.assign(request, { isOver: true }), {}, false);
  }

  lease(command, { outcome, amounts }) {
    if (outcome === "done" && !this.requests.has(command.id)) this.#open(command, amounts, true);
  }

  return({ id, used, requests }) {
    const lease = this.requests.get(id);
    if (!lease || lease.isOver) return;
    this.days.count(lease.place, "admitted", requests);
    this.#charge(Object.assign(lease, { isOver: true }), used, false);
  }

  /** A lease that is late counts towards an alert. */
  mayAlert(meter, alert) {
    return this.verdict.faulty || !meter || super.mayAlert(meter, alert);
  }

  endedPeriods(meter, now) {
    return meter.ended(now).map((period) => ({ ...period, used: period.used + period.held }));
  }

  /** A busy bucket does not store each id. */
  #mayBeForgotten({ restarts, definitions }) {
    return restarts < this.restarts && definitions.every(({ type }) => type === "token-bucket");
  }

  #open(command, cost, isLent) {
    const { id, limits } = command;
    const request = { id, place: this.placeOf(command), definitions: limits.definitions, restarts: this.restarts };
    this.requests.set(id, request);
    this.#charge(request, cost, isLent);
  }

  #charge({ id, place, definitions }, cost, isLent) {
    const quotas = definitions.filter(({ type }) => type === "quota");
    this.days.charge(id, place, Object.fromEntries(quotas.map(({ unit }) => [unit, cost[unit] ?? 0])));
    for (const quota of quotas.filter(({ period }) => period === "day"))
      this.meter(quota, quota.limit).set(id, this.now, cost[quota.unit] ?? 0, isLent);
  }
}
