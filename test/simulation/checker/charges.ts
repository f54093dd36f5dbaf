import { isBilled, isRate, isShared, msOf, TRIES_MS } from "./run.ts";

// What docs/billing.md says that a request takes of a limit, as a list of steps. A step may hold `from` one moment,
// and surely holds `by` another, unless a step that is later in the list does.

const NOTHING = { from: -Infinity, by: -Infinity, amount: 0 };
/** The default of a slot's `ttl`. */
const SLOT_MS = 60_000;

export const isAdmitted = ({ decision }) => decision?.outcome === "admitted";

/** The least and the most that these steps may have come to between two moments. */
export function rangeOf(steps, from, to, amountOf = (step) => step.amount) {
  let [least, most] = [Infinity, 0];
  for (let index = steps.length - 1; index >= 0; index--) {
    const step = steps[index];
    if (step.from > to) continue;
    least = Math.min(least, amountOf(step));
    most = Math.max(most, amountOf(step));
    if (step.by <= from) break;
  }
  return { least, most };
}

/** The last moment at which an object may have decided this request or lease. */
export function lastDecided(run, subject) {
  const answered = subject.type === "admission" ? subject.to : undefined;
  return Math.max(answered ?? subject.from, ...run.arrivalsOf(subject).map(({ to }) => to));
}

/**
 * When what a Worker began to tell is surely stored. That is at once, unless one of the request's calls failed. The
 * Worker then keeps trying, unless it dies or logs that it gave up.
 */
function storedBy(run, admission, { from, to = Infinity }) {
  if (!(admission.troubledAt <= to)) return to;
  const by = Math.max(from + TRIES_MS, to);
  return admission.lostAt || run.diedAt(admission) < by ? Infinity : by;
}

/** A request that was not let through may count for a while, until it is cancelled or its grant is given back. */
function undone(run, admission, estimate) {
  const { from, to = Infinity, troubledAt, cancelledAt } = admission;
  if (run.arrivalsOf(admission).length === 0) return [];
  // A shared limit hears of a cancel only with the account's next report, and its checks allow for that.
  const by = troubledAt ? Math.min(cancelledAt ?? Infinity, storedBy(run, admission, { from: to, to })) : to;
  // An erasure forgets the cancel, so a copy that arrives after both is admitted by the new account.
  const outlives = (erasure) => erasure.to > from && run.arrivalsOf(admission).some((each) => each.to > erasure.from);
  const goneBy = troubledAt && run.erasures(admission.object).some(outlives) ? Infinity : by;
  return [estimate, { ...estimate, held: false }, { from, by: goneBy, amount: 0 }].map((step) => ({
    by: Infinity,
    ...step,
  }));
}

function slotSteps(run, admission, limit) {
  const ttlMs = limit.ttl ? msOf(limit.ttl) : SLOT_MS;
  const end = admission.reports.find(({ news }) => news.ended);
  const silentFrom = Math.min(end?.from ?? Infinity, run.diedAt(admission));
  const runsOutBy = silentFrom + TRIES_MS + ttlMs + run.steppedMs(admission.object, Infinity);
  const mayRunOut = Math.min(admission.troubledAt ?? Infinity, run.diedAt(admission)) < Infinity;
  return [
    ...(mayRunOut ? [{ from: Math.floor(admission.from) + ttlMs, by: runsOutBy, amount: 0 }] : []),
    ...(end ? [{ from: end.from, by: storedBy(run, admission, end), amount: 0 }] : []),
  ];
}

/**
 * Only the first settlement counts. One that came before its hold had a name waits for that. A hold with nothing to
 * bill is forgotten once it is over, so a settlement of it may have counted, whatever its repeat was told.
 */
function settlementSteps(run, admission, naming, isPaid) {
  const all = run.all("settlement", admission.object).filter(({ id }) => id === admission.id);
  return all.toReversed().flatMap(({ from, to, cost, release, result: { status } }) => {
    if (status && status !== "waiting") return { from, by: to, cost };
    // A release waits only for a hold that was admitted before it, by the object's clock.
    if (release && run.mayStandStill(admission.object, to)) return { from, by: Infinity, cost };
    if (status && isPaid) return naming ? { from, by: Math.max(to, naming.by), cost } : [];
    return isPaid && run.erasures(admission.object).length === 0 ? [] : { from, by: Infinity, cost };
  });
}

/** What the request costs in every unit, and whether that is held. A step that `lapses` is the end of a hold's time. */
function costSteps(run, admission) {
  const { object, id, cost: estimate, caller } = admission;
  const hold = caller && run.routes[admission.route].hold;
  const reports = admission.reports.map((report) => ({ ...report, by: storedBy(run, admission, report) }));
  const free = (cost, kept = []) =>
    Object.fromEntries(Object.keys(cost).map((unit) => [unit, kept.includes(unit) ? cost[unit] : 0]));
  const lapse = (since, cost) => ({
    from: Math.floor(since.from) + msOf(hold.ttl),
    by: since.by + msOf(hold.ttl) + run.steppedMs(object, Infinity),
    cost: hold.on_expiry === "refund" ? free(cost) : cost,
    lapses: true,
  });
  const steps = [];
  let cost = estimate;
  const [answer] = reports;
  if (hold) {
    const early = lapse({ from: admission.from, by: admission.to }, cost);
    if (!(answer?.by < early.from)) steps.push({ ...early, by: answer ? Infinity : early.by });
  }
  for (const { from, by, news } of reports) {
    cost = { ...cost, ...news.cost };
    steps.push({ from, by, cost, held: hold && answer.news.hold.open });
  }
  if (hold && answer?.news.hold.open) {
    const end = lapse(answer, cost);
    steps.push(end);
    // A cost that comes after the hold has run out is too late.
    if (reports.at(-1).by > end.from)
      steps.push({ ...lapse(answer, { ...estimate, ...answer.news.cost }), by: Infinity });
  }
  const naming = hold && reports.find(({ news }) => news.hold?.id);
  // A request with no money or held credits to bill is not remembered once it is over, and nor is its name.
  const isPaid = run.limitsOf(admission).some((limit) => isBilled(limit) && (hold || limit.unit === "money"));
  if (naming && naming.news.hold.id !== id)
    steps.push({
      from: naming.from,
      by: naming.by,
      cost: free(
        cost,
        reports.flatMap(({ news }) => news.declared ?? []),
      ),
    });
  return steps.concat(settlementSteps(run, admission, naming, isPaid));
}

function laterSteps(run, admission, limit, hasHold) {
  const { name, type, unit } = limit;
  if (type === "concurrency" || (type === "capacity" && !hasHold)) return slotSteps(run, admission, limit);
  const isFixed = isRate(limit) && unit === "requests";
  const costs = isFixed ? [] : run.once(`costs ${admission.object} ${admission.id}`, () => costSteps(run, admission));
  const steps = costs.map(({ from, by, cost, held, lapses }) => ({
    from,
    by,
    lapses,
    amount: held || isRate(limit) || isBilled(limit) ? cost[unit] : 0,
    held: held && !isRate(limit),
  }));
  // Pending amounts and capacity do not come back to a hold that has run out once.
  if (costs[0]?.lapses && !isRate(limit) && !isBilled(limit)) steps.push(steps[0]);
  const success = admission.reports.find(({ news }) => news.uncounted?.some((each) => each.startsWith(name)));
  return success ? [...steps, { from: success.from, by: storedBy(run, admission, success), amount: 0 }] : steps;
}

/** An erasure ends a request's slots and holds, and nothing that is heard of the request later changes anything. */
function underErasure(run, admission, limit, steps) {
  const erasure = run.erasures(admission.object).find(({ to }) => to > admission.from);
  if (!erasure) return steps;
  const from = Math.min(
    ...run.erasures(admission.object).flatMap((each) => (each.to > admission.from ? each.from : [])),
  );
  const unsure = steps.map((step, index) => (step.by > from && index > 1 ? { ...step, by: Infinity } : step));
  const hold = run.routes[admission.route].hold;
  const endsFree = hold?.on_expiry === "refund" || !(isRate(limit) || isBilled(limit));
  const ends = [
    ...(endsFree ? [0] : []),
    ...(run.arrivalsOf(admission).length > 1 ? [admission.cost[limit.unit]] : []),
  ];
  return [...unsure, ...ends.map((amount) => ({ from, by: Infinity, amount }))];
}

export function stepsOf(run, admission, limit) {
  const { from, to, cost, caller, decision, troubledAt } = admission;
  const hasHold = Boolean(caller && run.routes[admission.route].hold);
  const estimate = { from, amount: cost[limit.unit], held: hasHold && !isRate(limit) && limit.type !== "concurrency" };
  if (!isAdmitted(admission)) {
    const mayHaveCounted = troubledAt || !decision || decision.outcome === "undone" || isShared(limit);
    const steps = mayHaveCounted ? undone(run, admission, estimate) : [];
    return underErasure(run, admission, limit, [NOTHING, ...steps]);
  }
  const steps = [NOTHING, { ...estimate, by: to }, ...laterSteps(run, admission, limit, hasHold)];
  return underErasure(run, admission, limit, steps);
}
