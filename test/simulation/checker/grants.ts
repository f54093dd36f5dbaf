import { firstName, sum } from "./run.ts";

// The books of an account's grants. counters.ts has what they add to a limit, which every decision is held against.

const NEVER = Number.MAX_SAFE_INTEGER;

const isMade = ({ tries }) => tries.some(({ isSure }) => isSure);
const withdrawnFrom = ({ deposits }) => sum(deposits, ({ amount }) => Math.max(0, -amount));
/** The grants that nothing but use or a withdrawal can lessen. */
const keptBy = ({ deposits }) =>
  deposits.filter((each) => each.endsAt === NEVER && each.reversals.length === 0 && isMade(each));

/** What an ended period says that grants paid. `bill` is its last event, if it had one. */
export function checkGranted(run, counter, period, bill) {
  const { end, granted = 0 } = period;
  const [first, last] = run.whenShown(counter.owner, end);
  const detail = () => ({ counter: counter.name, period, bill });
  run.expect(
    granted <= counter.deposited(0, last, end).gains && granted <= period.used - (period.inShadow ?? 0),
    "accounted for: a grant pays only for billed use, in the periods that it was open in",
    detail,
  );
  if (!bill?.overage) return;
  const known = keptBy(counter).filter(({ tries }) => tries.some(({ isSure, to }) => isSure && to < first - 1));
  const mostIn = (periods) => counter.most(0, run.quietAt, { periods, resets: [] });
  const elsewhere = mostIn([0, end - 1]) + mostIn([end + 1, Infinity]) + withdrawnFrom(counter);
  run.expect(
    granted >= sum(known, ({ amount }) => amount) - elsewhere,
    "accounted for: a period has no overage while a grant that it knew has something left",
    detail,
  );
}

/** Once every period is over, each unit that was granted has paid for something, is left, or was taken back or lapsed. */
export function checkBooks(run, counter, listed) {
  const grants = counter.deposits.filter(({ amount }) => amount > 0);
  if (grants.length === 0) return;
  const [{ result }] = run.all("funds", counter.owner);
  const meter = result.meters.find(({ name }) => firstName(name) === counter.limit.name);
  const left = sum(meter.grants ?? [], (grant) => grant.left);
  const paid = sum(listed, ({ granted = 0 }) => granted);
  const answers = grants.flatMap(({ reversals }) => reversals.map(({ change }) => change.result.deposit));
  const reversed = -sum([...new Map(answers.map((each) => [each.id, each.amount])).values()], (amount) => amount);
  const [sold, kept] = [grants, keptBy(counter)].map((some) => sum(some, ({ amount }) => amount));
  const withdrawn = withdrawnFrom(counter);
  const detail = () => ({ counter: counter.name, sold, kept, paid, left, reversed, withdrawn });
  run.expect(paid + left + reversed <= sold, "accounted for: grants pay no more than was deposited", detail);
  run.expect(paid + left + withdrawn >= kept, "accounted for: a grant that never ends is spent or still there", detail);
}

function checkShown(run, counter, view, meter) {
  const { grants = [], overage } = meter;
  const detail = () => meter;
  const [earliest] = run.clock(view.object, view.from, view.to);
  for (const [index, { id, left, endsAt }] of grants.entries()) {
    const deposit = counter.deposits.find((each) => each.id === id && left <= each.amount);
    const isReversed = deposit?.reversals.some(({ isSure, to }) => isSure && to < view.from);
    const isOpen = deposit && endsAt === (deposit.endsAt ?? meter.resetsAt ?? NEVER) && endsAt > earliest;
    // An erasure forgets a reversal, and a late copy of the deposit is then made anew.
    run.expect(
      isOpen && (!isReversed || counter.erasures.length > 0),
      "changes: a grant is gone once it has ended or is reversed",
      detail,
    );
    run.expect(
      endsAt >= (grants[index - 1]?.endsAt ?? 0),
      "changes: grants are shown in the order of their ends",
      detail,
    );
  }
  if (grants.length > 0)
    run.expect(!overage, "accounted for: there is no overage while a grant has something left", detail);
}

export function checkGrants(run, counters) {
  for (const view of [...run.all("view"), ...run.all("funds"), ...run.all("change")]) {
    run.about = view;
    const { meter: one, meters = one ? [one] : [] } = view.result;
    for (const meter of meters.filter(({ grants }) => grants))
      checkShown(run, counters.of(run.limits.get(firstName(meter.name)), view.object), view, meter);
  }
  const reversals = run.all("change").filter(({ reversal }) => reversal);
  for (const [first, second] of Map.groupBy(reversals, ({ reversal }) => reversal.id).values()) {
    run.about = first;
    if (!second || run.erasures(first.object).length > 0) continue;
    const isRight = second.result.repeated && second.result.deposit.amount === first.result.deposit.amount;
    run.expect(isRight, "once: a reversal counts once", () => ({ first, second }));
  }
}
