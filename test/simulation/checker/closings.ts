import { firstName } from "./run.ts";
import { plansOf, valuesOf, writesOf } from "./terms.ts";

// Periods that end ahead of the calendar. A repeated call may close twice, and only the account knows at which
// millisecond. So the times are taken from the periods that it lists, and are then held against the operator's calls.

const canClose = ({ period, per, by }) => period && period !== "total" && !by && ["account", "key"].includes(per);

const timedPlansOf = (run, owner) => writesOf(run, owner, "timedPlan").filter(({ value }) => value);

/** The times at which a counter's periods are known to begin or end. An erasure takes that knowledge away. */
export function cutsOf(run, { limit, owner, key, erasures }) {
  if (!canClose(limit) || erasures.length > 0) return [];
  const listed = run.all("periods", owner).flatMap(({ result }) => result.items);
  const own = listed.filter((period) => firstName(period.limit) === limit.name && period.key === key);
  return [...new Set(own.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
}

/** Whether a call, or the end of a timed plan, may have closed a counter's period between two moments. */
export function mayHaveClosed(run, { limit, owner }, from, to) {
  if (!canClose(limit)) return false;
  const times = run.once(`closing times ${owner} ${limit.name}`, () => {
    const isByPlan = limit.versions.some(({ pro }) => pro);
    const calls = run.closings(owner).filter(({ change }) => change.closes || isByPlan);
    const ends = isByPlan ? timedPlansOf(run, owner).map(({ value }) => run.whenShown(owner, value.until)) : [];
    return [...calls.map((call) => [call.from, call.to]), ...ends.map(([first, last]) => [first, last + 1])];
  });
  return times.some(([first, last]) => first <= to && last >= from);
}

/** The ends of the timed plans that surely ran out, and surely gave the counter another limit. */
function trialEndsOf(run, counter) {
  const { owner } = counter;
  return timedPlansOf(run, owner).flatMap(({ value, to }) => {
    const [first, last] = run.whenShown(owner, value.until);
    const [before, after] = [counter.terms(first - 2, first - 1).size, counter.terms(last + 1, last + 2).size];
    const isAlone =
      last === first &&
      to < first - 2 &&
      valuesOf(run, owner, "timedPlan", first - 2, last + 2).every((each) => each === value) &&
      !run.all("change", owner).some((each) => each.from <= last + 2 && each.to >= first - 2);
    return isAlone && (before.most < after.least || before.least > after.most) ? value.until : [];
  });
}

/** The plans that a period may have ended under. One that came with its closing is not among them. */
function plansBefore(run, owner, end, calls) {
  const [first, last] = run.whenShown(owner, end);
  const changes = run
    .executions(owner, "all", () => true)
    .filter(({ from, to }) => from <= last + 1 && to >= first - 2);
  const call = calls.find(({ from }) => from === changes[0]?.from);
  const isAlone = changes.length === 1 && call?.isSure && call.change.closes && call.times[0] === end - 1;
  return isAlone ? plansOf(run, owner, first - 2, Math.floor(call.from) - 1) : plansOf(run, owner, first - 1, last);
}

/** `listed` has a counter's ended periods, the newest first. */
export function checkClosings(run, counter, listed) {
  const { owner, name } = counter;
  const calls = run.closings(owner).map((call) => ({ ...call, times: run.clock(owner, call.from, call.to) }));
  const hasCause = (at) =>
    counter.calendarEndAt(at - 1) === at ||
    calls.some(({ times: [earliest, latest] }) => earliest < at && at <= latest) ||
    timedPlansOf(run, owner).some(({ value }) => value.until === at);
  const trialEnds = trialEndsOf(run, counter);
  for (const [index, period] of listed.entries()) {
    const { start, end } = period;
    const detail = () => ({ counter: name, period, next: listed[index - 1] });
    const isApart = start < end && end <= (listed[index - 1]?.start ?? end) && end <= counter.calendarEndAt(start);
    run.expect(isApart, "accounted for: periods do not overlap", detail);
    run.expect(
      hasCause(start) && hasCause(end),
      "changes: a period ends only by the calendar, a closing or a timed plan",
      detail,
    );
    const isInside = ({ isSure, change, times }) => isSure && change.closes && start <= times[0] && times[1] < end;
    run.expect(!calls.some(isInside), "changes: a closing ends every period of the account and its keys", detail);
    const isUsedBefore = (at) =>
      counter.uses.some(
        ({ admission: { decision } }) => decision?.outcome === "admitted" && decision.at >= start && decision.at < at,
      );
    run.expect(
      !trialEnds.some((at) => at < end && isUsedBefore(at)),
      "changes: the end of a timed plan ends the periods that it changes",
      detail,
    );
    const plans = plansBefore(run, owner, end, calls);
    run.expect(plans.includes(period.plan ?? null), "changes: a period has the plan that it ended under", detail);
  }
}
