import { dayOf } from "./calendar.ts";
import { isAdmitted } from "./charges.ts";
import { LEASE_MS } from "./counters.ts";
import { isForgettable, isRate, isShared, sum, UNLIMITED } from "./run.ts";

/** The default `limiter_timeout`. */
const TIMEOUT_MS = 2000;
/** A Worker tries for 25 s, and does not begin a pause that would outlast them. */
const LEAST_TRIES_MS = 20_000;
const REPEAT_REFUSAL_MS = 1000;

/** An account whose day has begun cannot report to a team or a platform whose day has not. */
function isBetweenPeriods({ scenario: { start, skewMs } }, { from, to }) {
  return skewMs > 0 && dayOf(start + from - skewMs) !== dayOf(start + to + skewMs);
}

function checkDecided(run, admission, lines) {
  const { object, from, to, decision } = admission;
  const hasStepped = run.all("fault").some((each) => each.fault === "stepClockBack" && each.from < to);
  run.expect(
    Math.floor(to) - Math.floor(from) <= TIMEOUT_MS || hasStepped,
    "closed: a decision comes by the deadline",
    () => to - from,
  );
  const isExcused = run.firstFault < to || isBetweenPeriods(run, admission);
  run.expect(
    decision.outcome !== "unavailable" || isExcused,
    "exact: with no fault, every request is decided",
    () => decision,
  );

  const canRefuse = ({ counter, use: { terms } }) =>
    isShared(counter.limit) && terms.mayBeEnforced && terms.size.least < UNLIMITED;
  if (lines.some(canRefuse) || run.erasures(object).length > 0) return;
  // A copy that arrives after the Worker has given up finds its request cancelled.
  for (const arrival of run.arrivalsOf(admission).filter((each) => each.to < to)) {
    const isAnswered = arrival.outcome !== "unavailable" || run.crashes(object, arrival.from, arrival.to).length > 0;
    run.expect(
      isAnswered,
      "isolated: only a finite shared limit makes an account depend on another object",
      () => arrival,
    );
  }
}

/** A Worker looks each name up in its own policy. */
function checkNames(run, { version, route, decision: { limits, by } }) {
  const known = run.scenario.documents[version - 1].routes[route].limits;
  const shown = limits.map(({ name }) => name).concat(by ?? []);
  run.expect(
    shown.every((name) => known.includes(name)),
    "changes: a decision names each limit as the request did",
    () => shown,
  );
}

/** An isolate may repeat an object's refusal for a second, while that refusal's wait lasts. */
function checkRepeated(run, admission, lines) {
  const { isolate, object, route, caller, from, decision } = admission;
  const isByValue = lines.some(({ counter }) => counter.limit.by);
  const repeats = (first) =>
    first.isolate === isolate &&
    first.route === route &&
    (!isByValue || first.value === admission.value) &&
    first.caller?.key === caller?.key &&
    first.askedAt < from &&
    Math.floor(from) - Math.floor(first.from) < Math.min(REPEAT_REFUSAL_MS, first.decision?.waitMs) &&
    Math.floor(from) + decision.waitMs === Math.floor(first.to) + first.decision.waitMs;
  if (run.all("fault").some(({ fault }) => fault === "stepClockBack")) return;
  const isCounted = lines.some(
    ({ counter: { limit }, use }) =>
      !isShared(limit) && (limit.count_rejected || (limit.penalty && !use.terms.mayBeUnbilled)),
  );
  const check = "honest: an isolate repeats only a refusal that is still certain";
  run.expect(!isCounted && run.all("admission", object).some(repeats), check, () => decision);
}

/** An object's time is its clock's, and never goes back while it keeps its memory. A lease ends with its second or its day. */
function checkTime(run, admission) {
  const { object, from, to, askedAt, decision } = admission;
  const [earliest, latest] = run.clock(object, from, to);
  if (!askedAt) {
    const isOpen = earliest < decision.at + LEASE_MS && dayOf(earliest) <= dayOf(decision.at);
    return run.expect(isOpen, "exact: no lease is spent past its end", () => ({ earliest, at: decision.at }));
  }
  const restarts = ["crash", "eviction"].flatMap((type) => run.all(type, object)).concat(run.erasures(object));
  const since = Math.max(-1, ...restarts.map((each) => (each.from < to ? (each.to ?? each.from) : -1)));
  const earlier = run
    .all("admission", object)
    .filter((each) => isAdmitted(each) && each.from > since && each.to < from && each.askedAt);
  const least = Math.max(earliest, ...earlier.map((each) => (isForgettable(object) ? 0 : each.decision.at)));
  run.expect(decision.at >= least && decision.at <= latest, "changes: the clock never runs backwards", () => ({
    least,
    latest,
    decision,
  }));
}

function checkLeases(run) {
  const spent = Map.groupBy(
    run.all("admission").filter((each) => isAdmitted(each) && !each.askedAt),
    ({ decision }) => decision.mark.lease,
  );
  for (const lease of run.all("lease")) {
    run.about = lease;
    for (const [unit, amount] of Object.entries(lease.amounts)) {
      const total = sum(spent.get(lease.id) ?? [], ({ cost }) => cost[unit]);
      run.expect(total <= amount, "exact: no lease is spent past its amount", () => ({ unit, total, amount }));
    }
    run.expect(lease.to || run.firstFault < Infinity, "no leaks: with no fault, every lease comes back", () => lease);
  }
  for (const { result } of run.all("leftOnLease")) {
    const left = result.limits?.filter((status) => isRate(status) && status.held > 0) ?? [];
    run.expect(left.length === 0, "no leaks: nothing stays on lease", () => left);
  }
}

/** A request's last try begins as its wait ends, and may ask several objects in turn. */
function checkWaits(run) {
  for (const wait of run.all("wait").filter(({ to }) => to < run.firstFault)) {
    run.about = wait;
    const { from, to, waitMs } = wait;
    run.expect(to - from <= waitMs + TIMEOUT_MS, "closed: a wait for room ends in time", () => to - from);
  }
}

/** What a caller can tell of the way that its request was decided, whatever the limits had left. */
export function checkWorkers(run, counters) {
  for (const [admission, lines] of counters.lines) {
    const { from, decision, askedAt, lostAt } = admission;
    if (!decision || decision.outcome === "undone") continue;
    run.about = admission;
    checkDecided(run, admission, lines);
    if (lostAt) run.expect(lostAt - from >= LEAST_TRIES_MS, "no leaks: a Worker keeps trying", () => lostAt - from);
    if (decision.limits) checkNames(run, admission);
    if (isAdmitted(admission)) checkTime(run, admission);
    else if (!askedAt) checkRepeated(run, admission, lines);
  }
  checkLeases(run);
  checkWaits(run);
}
