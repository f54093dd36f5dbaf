import { isAdmitted } from "./charges.ts";
import { LEASE_MS, REPORT_MS } from "./counters.ts";
import { firstName, isBilled, isRate, isShared, UNLIMITED } from "./run.ts";

/** A bucket's level is a fraction here. */
const ROUNDING = 1e-6;
/** A wait that no time will end. */
const NEVER = Number.MAX_SAFE_INTEGER;

/** The least and the most that a counter may have let this caller come to, with deposits and overage. */
function roomOf(counter, from, to, asker, span) {
  const periods = counter.periodsFrom(span);
  const { size, overage, mayBeShadow } = counter.terms(from, to, asker);
  const paid = periods.map((period) => counter.deposited(from, to, period));
  const least = Math.max(0, size.least + Math.min(...paid.map((each) => each.least))) + overage.least;
  const most =
    Math.max(0, ...periods.map((period) => counter.mostWithDeposits(size.most, from, to, period))) + overage.most;
  return { least, most, mayBeShadow };
}

/**
 * Adds up what had reached the origin when this request did. Whichever of those was decided last had to fit beside
 * all the others, and was decided while this request waited, or when its lease was granted.
 */
function checkAdmission(run, counter, use) {
  const { admission, periods } = use;
  const { to } = admission;
  if (periods[0] !== periods[1] || use.isUncertain) return;
  const rivals = counter.uses.filter(
    (each) =>
      isAdmitted(each.admission) && each.admission.to >= use.from && each.admission.to <= to && !each.isUncertain,
  );
  const from = rivals.some(({ lease }) => lease) ? use.from - LEASE_MS : use.from;
  const askers = new Map(rivals.map(({ admission: each }) => [`${each.object} ${each.version}`, each]));
  const rooms = [...askers.values()].map((asker) => roomOf(counter, from, to, asker, [periods[0]]));
  if (rooms.some(({ mayBeShadow }) => mayBeShadow)) return;
  const most = Math.max(...rooms.map((room) => room.most));
  // Each request that reached the origin in that time counts at no more than its estimate.
  const total = counter.least(from, to, { period: periods[0], overlapping: () => true });
  const check = `exact: no ${isShared(counter.limit) ? "shared " : use.lease ? "leased " : ""}limit is passed over any interval, by estimates`;
  run.expect(total - ROUNDING <= most, check, () => ({ counter: counter.name, type: counter.limit.type, total, most }));
}

/** A shared limit may hear late of what was given back, and after a fault it may never. */
function checkRefusal(run, counter, use) {
  const { admission, status, amount } = use;
  const { limit } = counter;
  if (status.blockedUntil !== undefined || (isShared(limit) && (run.firstFault < admission.to || status.shadow)))
    return;
  const { skewMs } = run.scenario;
  const [from, to] = [admission.from - (isShared(limit) ? REPORT_MS + 2 * skewMs : 0), admission.to];
  const periods = counter.periods(from, to + (isShared(limit) ? 2 * skewMs : 0));
  const total = counter.most(from, to, { periods, except: admission.troubledAt ? undefined : use }) + amount;
  const { least } = roomOf(counter, from, to, admission, periods);
  const check = isShared(limit)
    ? "exact: with no fault, a shared limit refuses nothing that fits"
    : "exact: nothing that fits is refused";
  run.expect(total + ROUNDING > least, check, () => ({ counter: counter.name, total, least, status }));
}

/** What a meter shows is what the requests at the origin add up to. `own` is the request that it is shown to. */
function checkMeter(run, counter, status, event, check, own) {
  const { limit } = counter;
  const { from, to } = event;
  const periods = counter.periods(from, to);
  const terms = counter.terms(from, to, event);
  const detail = (expected) => () => ({ counter: counter.name, expected, status });
  if (!isShared(limit)) {
    const paid = counter.periodsFrom(periods).map((period) => counter.deposited(from, to, period));
    const least = terms.limit.least + Math.min(...paid.map((each) => each.least));
    const most = Math.max(
      ...counter.periodsFrom(periods).map((period) => counter.mostWithDeposits(terms.limit.most, from, to, period)),
    );
    const isInForce =
      status.limit >= Math.min(least, UNLIMITED) - (least >= UNLIMITED / 2 ? UNLIMITED / 2 : 0) &&
      status.limit <= Math.max(0, most) + (most >= UNLIMITED / 2 ? UNLIMITED : 0);
    run.expect(isInForce, "changes: the newest numbers and every deposit apply", detail({ least, most }));
    const isAsSet = status.shadow ? terms.mayBeShadow : terms.mayBeEnforced;
    run.expect(isAsSet, "changes: a limit is in shadow when its policy says so", detail(terms));
  }
  const options = { period: periods[0], overlapping: (use) => use === own, isFinal: true };
  // A view leaves out what a rate limit has on lease.
  const only = (use) => event.type !== "view" || !isRate(limit) || !(use.lease?.last > from);
  let least = periods[0] === periods[1] ? counter.least(from, to, { ...options, only }) : 0;
  // A window that counts refusals remembers no more than its limit.
  if (limit.count_rejected) least = Math.min(least, counter.terms(0, to).limit.least);
  // An unlimited bucket stores no take, since the next millisecond refills it.
  if (limit.type === "token-bucket" && terms.size.least === UNLIMITED) least = 0;
  const most = counter.most(from, to, { periods });
  const shown = status.used + status.held;
  run.expect(
    shown >= least - ROUNDING && shown <= Math.ceil(most + ROUNDING) - (limit.type === "token-bucket" ? 0 : 1),
    check,
    detail({ least, most }),
  );
}

/** A refusal's wait is long enough for every rate limit of the caller's own, and no longer than one of them needs. */
function checkWait(run, admission, lines) {
  const { from, to, decision } = admission;
  const { waitMs, limits } = decision;
  const enforced = lines.filter(({ use }) => use.status && !use.status.shadow);
  const detail = () => ({ waitMs, limits });
  const isSlot = ({ type }) => type === "concurrency" || type === "capacity";
  const isHopeless = ({ counter, use: { status, amount } }) =>
    status.over &&
    !status.onLease &&
    (amount > (status.burst ?? status.limit) || !(isRate(counter.limit) || isSlot(counter.limit)));
  run.expect(
    enforced.some(isHopeless) === (waitMs === NEVER) ||
      enforced.some(({ use }) => isRate(use.status) && use.amount > (use.status.burst ?? use.status.limit)),
    "honest: a wait is named if and only if one can help",
    detail,
  );
  if (waitMs === NEVER) return;
  let isNeeded = waitMs <= 1;
  for (const { counter, use } of enforced) {
    const { blockedUntil } = use.status;
    const [earliest, latest] = run.clock(counter.owner, from, to);
    if (blockedUntil) run.expect(latest + waitMs >= blockedUntil, "honest: the wait outlasts a block", detail);
    // The room of a lease or a slice is back when its holder says so.
    const isLent = isShared(counter.limit) || counter.leases.length > 0;
    isNeeded ||= earliest + waitMs <= blockedUntil || (isLent && use.status.waitMs >= waitMs);
    if (!isRate(counter.limit) || isLent) continue;
    const { size } = counter.terms(from, to, admission);
    const least = counter.least(from, to, { period: Infinity, aheadMs: waitMs }) + use.amount;
    run.expect(least - ROUNDING <= size.most, "honest: the wait is long enough", () => ({ least, size, ...detail() }));
    isNeeded ||= counter.most(from, to, { aheadMs: waitMs - 1 }) + use.amount - ROUNDING > size.least;
  }
  run.expect(isNeeded, "honest: the wait is no longer than needed", detail);
}

export function checkDecisions(run, counters) {
  for (const [admission, lines] of counters.lines) {
    const { decision, askedAt } = admission;
    if (!decision?.limits) continue;
    run.about = admission;
    if (isAdmitted(admission)) for (const { counter, use } of lines) checkAdmission(run, counter, use);
    // An isolate that decides by itself shows what its object said earlier.
    if (!askedAt) continue;
    for (const { counter, use } of lines) {
      if (use.status?.over && !(isAdmitted(admission) && admission.troubledAt)) checkRefusal(run, counter, use);
      if (isShared(counter.limit)) continue;
      const check = isAdmitted(admission)
        ? "durable: a meter shows what was used"
        : "all or nothing: a refused request spends nothing";
      checkMeter(run, counter, use.status, admission, check, use);
    }
    if (isAdmitted(admission)) continue;
    const by = decision.limits.find(({ name }) => name === decision.by);
    run.expect(
      by?.over && !by.shadow,
      "exact: a refusal comes from a limit that is over, and not in shadow",
      () => decision,
    );
    checkWait(run, admission, lines);
  }
}

/** Teams and the platform are looked at only once all is quiet, when they must have heard everything. */
export function checkViews(run, counters) {
  for (const view of run.all("view")) {
    run.about = view;
    const { meters = [], items: keys = [] } = view.result;
    const shown = [
      ...meters.map((meter) => [meter, view.key]),
      ...keys.flatMap((key) => key.meters.map((meter) => [meter, key.id])),
    ];
    for (const [meter, key] of shown) {
      const counter = counters.of(run.limits.get(firstName(meter.name)), view.object, key, view.value);
      const isOpen = meter.held > 0 || (meter.used > 0 && !isRate(meter) && !isBilled(meter));
      if (view.from > run.quietAt) run.expect(!isOpen, "no leaks: no reservation, slot or hold is left", () => meter);
      const check = isShared(meter)
        ? "no leaks: shared totals equal what was used"
        : "durable: a meter shows what was used";
      checkMeter(run, counter, meter, view, check);
    }
  }
}
