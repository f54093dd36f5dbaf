import { dayOf } from "./calendar.ts";
import { isAdmitted, lastDecided, rangeOf } from "./charges.ts";
import { isBilled, isRate, sum } from "./run.ts";

const COUNTED_AS = { admitted: "admitted", refused: "refused", suspended: "refused" };

/** A rate's count of requests is no cost. */
const isCost = (limit) => isBilled(limit) || (isRate(limit) && limit.unit !== "requests");

/** Each request of an account, with its days and the least and the most that it costs in the end. */
function chargesOf(run, counters, object) {
  const end = run.quietAt;
  const isErased = ({ from }) => run.erasures(object).some(({ to }) => to > from);
  return run.all("admission", object).map((admission) => {
    const { from, caller, label, decision } = admission;
    const last = lastDecided(run, admission);
    const cost = {};
    for (const { counter, use } of counters.lines.get(admission).filter((line) => isCost(line.counter.limit))) {
      const { least, most } = rangeOf(use.steps, end, end);
      const known = cost[counter.limit.unit] ?? { least: 0, most: 0 };
      const isSure = !isErased(admission) && !(use.isUncertain && isRate(counter.limit)) && use.lease?.isBack !== false;
      cost[counter.limit.unit] = {
        least: Math.max(known.least, isSure ? least : 0),
        most: Math.max(known.most, use.lease?.isLost ? 0 : most * use.times),
      };
    }
    const isGone = run.erasures(object).some((erasure) => erasure.isSure && erasure.from > last);
    const times =
      isAdmitted(admission) && run.arrivalsOf(admission).length < 2
        ? [decision.at, decision.at]
        : run.clock(object, from, last);
    return { days: times.map(dayOf), key: caller.key, route: label, cost: isGone ? {} : cost };
  });
}

function checkCosts(run, charges, { by, items }) {
  const placeOf = (day, name) => `${day} ${by ? name : ""}`;
  const shown = new Map(items.map((item) => [placeOf(item.day, item.name), item]));
  const isInOrder = items.every(({ day }, index) => day >= (items[index - 1]?.day ?? day));
  run.expect(
    shown.size === items.length && isInOrder,
    "accounted for: pages are in order, and repeat nothing",
    () => items,
  );
  const places = new Map([...shown].map(([place, { day, name }]) => [place, [day, name]]));
  for (const charge of charges) places.set(placeOf(charge.days[0], charge[by]), [charge.days[0], charge[by]]);
  for (const [place, [day, name]] of places) {
    const here = charges.filter(
      (charge) => charge.days[0] <= day && charge.days[1] >= day && (!by || charge[by] === name),
    );
    const { cost = {} } = shown.get(place) ?? {};
    for (const unit of new Set([cost, ...here.map((charge) => charge.cost)].flatMap(Object.keys))) {
      const least = sum(here, (charge) => (charge.days[0] === charge.days[1] && charge.cost[unit]?.least) || 0);
      const most = sum(here, (charge) => charge.cost[unit]?.most ?? 0);
      const amount = cost[unit] ?? 0;
      run.expect(
        amount >= least && amount <= most,
        "accounted for: a day's cost is what its requests were charged",
        () => ({ place, unit, least, most, amount }),
      );
    }
  }
}

/** A crash may lose counts, and an isolate tells of its own refusals only once. */
function checkCounts(run, { object, items }) {
  const admissions = run.all("admission", object);
  const isExact = run.firstFault === Infinity && run.erasures(object).length === 0;
  for (const name of ["admitted", "refused"]) {
    const shown = sum(items, (item) => item[name]);
    // A request that waited in vain is one refusal, however often it tried.
    const answers = admissions
      .filter(
        ({ decision, isTry }) =>
          COUNTED_AS[decision?.as ?? decision?.outcome] === name && !(isTry && name === "refused"),
      )
      .concat(run.all("wait", object).filter(({ outcome }) => name === "refused" && COUNTED_AS[outcome] === name));
    const unclear = admissions.filter(({ decision, troubledAt }) => !decision || troubledAt);
    const detail = () => ({ name, shown, answers: answers.length, unclear: unclear.length });
    if (isExact && unclear.length === 0)
      run.expect(
        shown === answers.length,
        "accounted for: with no fault, the counts are the answers that callers got",
        detail,
      );
    const most = sum([...new Set([...answers, ...unclear])], (each) => Math.max(1, run.arrivalsOf(each).length));
    if (name === "admitted")
      run.expect(shown <= most, "accounted for: a day counts no more requests than there were", detail);
  }
}

/** An account's usage by day is what its requests came to. */
export function checkDays(run, counters) {
  for (const usage of run.all("usage")) {
    run.about = usage;
    checkCosts(
      run,
      run.once(`charges ${usage.object}`, () => chargesOf(run, counters, usage.object)),
      usage,
    );
    checkCounts(run, usage);
  }
}
