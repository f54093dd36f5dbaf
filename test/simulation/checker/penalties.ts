import { isAdmitted } from "./charges.ts";
import { isShared, msOf } from "./run.ts";

// What docs/policy.md says of a penalty, as a caller sees it in `blockedUntil`.

/** Each block that callers were shown, in order, with the uses that showed it. */
function blocksOf(counter) {
  const shown = counter.uses.filter(({ status, admission }) => admission.askedAt && status?.blockedUntil);
  return [...Map.groupBy(shown, ({ status }) => status.blockedUntil)]
    .map(([until, uses]) => ({ until, uses, seenAt: Math.min(...uses.map(({ admission }) => admission.to)) }))
    .sort((a, b) => a.seenAt - b.seenAt);
}

const liftings = (counter) => [...counter.resets, ...counter.erasures];
const isLifted = (counter, from, to) => liftings(counter).some((each) => each.to > from && each.from < to);
const mayBeRefused = ({ status, admission }) => status?.over || admission.troubledAt || !admission.decision;

/** Under `count_on`, a refusal counts only once the requests that were then in flight have failed too. */
function checkEarned(run, counter, { seenAt }) {
  const { penalty, count_on: countOn } = counter.limit;
  const isInFlight = (use, refusal) =>
    isAdmitted(use.admission) &&
    use.admission.to < refusal.from &&
    !(use.admission.reports[0]?.from < seenAt) &&
    seenAt - use.from < 30_000 &&
    !isLifted(counter, use.from, seenAt) &&
    !use.terms.mayBeUnbilled;
  const counts = (refusal) => (countOn ? !counter.uses.some((use) => isInFlight(use, refusal)) : true);
  const refusals = counter.uses.filter((use) => use.from < seenAt && mayBeRefused(use) && counts(use));
  const tries = refusals.flatMap(({ admission }) => run.arrivalsOf(admission));
  run.expect(tries.length >= penalty.after, "exact: a block is earned by enough refusals", () => ({
    counter: counter.name,
    seenAt,
  }));
}

function checkKept(run, counter, { until, seenAt, uses }) {
  const since = Math.min(...uses.map(({ from }) => from));
  for (const { admission, status, from, terms } of counter.uses) {
    if (from < seenAt || !status || !admission.askedAt || terms.mayBeUnbilled) continue;
    const detail = () => ({ counter: counter.name, until, id: admission.id, status });
    if (liftings(counter).some((each) => each.isSure && each.from > seenAt && each.to < from))
      run.expect(status.blockedUntil !== until, "changes: a reset ends a block", detail);
    else if (run.clock(counter.owner, from, admission.to)[1] < until && !isLifted(counter, since, admission.to))
      run.expect(status.blockedUntil === until && !isAdmitted(admission), "exact: a block ends when it said", detail);
  }
}

/** A block that follows closely on another is twice as long, up to the longest. */
function checkLength(run, counter, block, before) {
  const { penalty, count_on: countOn } = counter.limit;
  const [, latest] = run.clock(counter.owner, block.seenAt, block.seenAt);
  const detail = () => ({ counter: counter.name, until: block.until, latest, before: before?.until });
  const lateMs = run.steppedMs(counter.owner, block.seenAt);
  run.expect(
    block.until - latest <= msOf(penalty.max_block) + lateMs,
    "exact: no block is longer than max_block",
    detail,
  );
  // Otherwise the refusal that began the block may not have shown it.
  if (countOn || run.firstFault < block.seenAt || isShared(counter.limit)) return;
  const follows =
    before && latest < before.until + msOf(penalty.within) && !isLifted(counter, before.uses[0].from, block.seenAt);
  const [earliest] = run.clock(counter.owner, block.uses[0].from, block.seenAt);
  const leastMs = Math.min(msOf(penalty.max_block), msOf(penalty.block) * (follows ? 2 : 1));
  run.expect(block.until - earliest >= leastMs, "exact: a block is as long as its penalty says", detail);
}

/** Enough refusals in a short time begin a block. */
function checkBegun(run, counter) {
  const { penalty, count_on: countOn } = counter.limit;
  const refusals = counter.uses.filter(
    ({ status, terms, admission }) => status?.over && !terms.mayBeUnbilled && admission.to < run.firstFault,
  );
  for (let index = 0; !countOn && index + penalty.after <= refusals.length; index++) {
    const some = refusals.slice(index, index + penalty.after);
    const [from, to] = [some[0].from, Math.max(...some.map(({ admission }) => admission.to))];
    if (to - from >= msOf(penalty.within) - 1 || isLifted(counter, from, to)) continue;
    const isBlocked = refusals.some((use) => use.status.blockedUntil && use.from <= to && use.admission.to >= from);
    run.expect(isBlocked, "exact: enough refusals begin a block", () => ({ counter: counter.name, from, to }));
  }
}

export function checkPenalties(run, counters) {
  for (const counter of counters.all.filter(({ limit }) => limit.penalty)) {
    const blocks = blocksOf(counter);
    for (const [index, block] of blocks.entries()) {
      run.about = block.uses[0].admission;
      checkLength(run, counter, block, blocks[index - 1]);
      if (isShared(counter.limit)) continue;
      checkEarned(run, counter, block);
      checkKept(run, counter, block);
    }
    if (!isShared(counter.limit)) checkBegun(run, counter);
  }
}
