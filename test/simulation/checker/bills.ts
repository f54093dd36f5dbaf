import { isAdmitted, rangeOf } from "./charges.ts";
import { checkClosings } from "./closings.ts";
import { checkBooks, checkGranted } from "./grants.ts";
import { amountOf, firstName, isShared, sum, UNLIMITED } from "./run.ts";

/** The `period.closed` events that the receiver has accepted for a counter, and of each period the last revision. */
function billsOf(run, { owner, key, limit }) {
  const bills = run
    .all("delivery", owner)
    .filter(
      ({ accepted, body: { type, data } }) =>
        accepted && type === "period.closed" && firstName(data.limit) === limit.name && data.key === key,
    )
    .map(({ body: { data } }) => ({ ...data, end: Date.parse(data.end), included: amountOf(data.included) }))
    .sort((a, b) => a.revision - b.revision);
  return new Map(bills.map((bill) => [bill.end, bill]));
}

/** The least and the most that a period came to, of the requests that `only` picks. */
function usedIn(run, counter, end, only) {
  const { quietAt } = run;
  const [first, last] = run.whenShown(counter.owner, end);
  // A reset in a later period leaves this one alone.
  const resets = counter.resets
    .filter(({ from }) => from < last + 1)
    .map((reset) => ({ ...reset, isSure: reset.isSure && reset.to < first }));
  return {
    least: (from = quietAt) => counter.least(from, quietAt, { period: end, resets, only: only.surely }),
    most: (from = quietAt) =>
      counter.most(from, quietAt, { periods: [end, end], resets, leases: only.leases, only: only.maybe }),
  };
}

const ANY = { surely: (use) => use.lease?.isBack !== false, maybe: () => true };
/** What was admitted in shadow, or was on a lease that never came back, is never billed. Nor is the rest of a lease. */
const BILLED = {
  surely: (use) => !use.terms.mayBeUnbilled && ANY.surely(use),
  maybe: (use) => use.terms.mayBeBilled && !use.lease?.isLost,
  leases: [],
};

const billedIn = (bill) => bill.used - (bill.used_in_shadow ?? 0);

function checkBill(run, counter, end, bill, listed) {
  const [all, billed] = [ANY, BILLED].map((only) => usedIn(run, counter, end, only));
  const detail = (more) => () => ({ counter: counter.name, end, bill, listed, ...more });
  const [least, most] = [all.least(), all.most()];
  const used = listed?.used ?? 0;
  run.expect(
    used >= least && used <= most,
    "accounted for: an ended period has what was used in it",
    detail({ least, most }),
  );
  const uses = counter.uses.filter(({ periods }) => periods[0] <= end && end <= periods[1]);
  run.expect(bill || billed.least() === 0, "events: each period that was used is billed", detail());
  if (listed) checkGranted(run, counter, listed, bill);
  if (!bill) return;
  const [first, last] = run.whenShown(counter.owner, end);
  const wasEnforced = uses.some(({ terms }) => terms.mayBeBilled) || counter.terms(first - 1, last).mayBeBilled;
  run.expect(wasEnforced, "events: a period that was in shadow throughout sends no bill", detail());
  run.expect(
    bill.used === used && bill.included === listed?.included,
    "events: a period's last event has its final figures",
    detail(),
  );

  const includedAt = (from, to) => {
    const [{ size }, paid] = [counter.terms(from, to), counter.deposited(from, to, end)];
    return Math.max(0, size.least + paid.lasting);
  };
  const atEnd = includedAt(first - 1, last);
  const overage = (amount, included) => Math.max(0, amount - included);
  run.expect(
    bill.overage <= overage(most, atEnd),
    "accounted for: nothing within the limit is billed as overage",
    detail({ atEnd }),
  );
  const mostBilled = billed.most();
  run.expect(
    bill.overage <= overage(mostBilled, atEnd) && billedIn(bill) <= mostBilled,
    "accounted for: use in shadow, or on a lost lease, is never billed",
    detail({ atEnd, mostBilled }),
  );
  const events = [...uses.map(({ admission }) => admission), ...run.all("change", counter.owner)];
  for (const { to: at } of bill.overage > 0 ? events.filter(({ to }) => to < first) : []) {
    // What had been used by then within the limit of that moment stays included.
    const kept = Math.min(includedAt(at, at), billed.least(at));
    const check = "changes: lowering a limit never raises the overage of earlier use";
    run.expect(bill.overage <= overage(mostBilled, kept), check, detail({ at, kept, mostBilled }));
  }

  const gains = counter.deposited(0, last, end).gains;
  const since = Math.min(first - 1, ...uses.map(({ from }) => from));
  const highest = counter.terms(since, last).size.most + gains;
  run.expect(
    bill.overage >= overage(billed.least(), highest),
    "accounted for: what was used past every limit is billed",
    detail({ highest }),
  );
  const mostIncluded = Math.max(counter.terms(first - 1, last).size.most, all.most(0)) + gains;
  run.expect(
    bill.included <= Math.min(UNLIMITED, mostIncluded),
    "changes: a period closes under the limit that it ended with",
    detail({ mostIncluded }),
  );
}

/** An erasure closes the account's periods, so its bills together have each request once, at one of its costs. */
function checkErased(run, counter) {
  const { uses, resets } = counter;
  const used = sum([...billsOf(run, counter).values()], billedIn);
  const rangeAt = (use, from) => rangeOf(use.steps, from, run.quietAt);
  const billed = resets.length > 0 ? [] : uses.filter((use) => isAdmitted(use.admission) && BILLED.surely(use));
  const least = sum(billed, (use) => rangeAt(use, use.admission.to).least);
  const most = sum(uses.filter(BILLED.maybe), (use) => rangeAt(use, use.from).most * use.times);
  const check = "accounted for: what an erased account had used is billed once";
  run.expect(used >= least && used <= most, check, () => ({ counter: counter.name, used, least, most }));
}

/** Every period has long been over, and nobody has called the account since. */
export function checkBills(run, counters) {
  for (const listing of run.all("periods")) {
    run.about = listing;
    const { object, result } = listing;
    const periodic = counters.all.filter(
      ({ owner, limit }) =>
        owner === object && !isShared(limit) && !limit.by && ["hour", "day", "week", "month"].includes(limit.period),
    );
    for (const counter of periodic) {
      if (counter.erasures.length > 0) {
        checkErased(run, counter);
        continue;
      }
      const listed = result.items.filter(({ limit, key }) => limit === counter.limit.name && key === counter.key);
      const bills = billsOf(run, counter);
      run.expect(
        new Set(listed.map(({ end }) => end)).size === listed.length,
        "accounted for: a period is listed once",
        () => listed,
      );
      checkClosings(run, counter, listed);
      checkBooks(run, counter, listed);
      const ends = new Set([
        ...bills.keys(),
        ...listed.map(({ end }) => end),
        ...counter.uses.flatMap(({ periods }) => periods),
      ]);
      for (const end of ends)
        checkBill(
          run,
          counter,
          end,
          bills.get(end),
          listed.find((period) => period.end === end),
        );
    }
  }
}
