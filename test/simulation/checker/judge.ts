import { checkAccess } from "./access.ts";
import { checkAddresses } from "./addresses.ts";
import { checkBills } from "./bills.ts";
import { Counters } from "./counters.ts";
import { checkDays } from "./days.ts";
import { checkEvents } from "./events.ts";
import { checkGrants } from "./grants.ts";
import { checkDecisions, checkViews } from "./limits.ts";
import { checkPayments } from "./payments.ts";
import { checkPenalties } from "./penalties.ts";
import { Run } from "./run.ts";
import { checkWorkers } from "./workers.ts";

class Violation extends Error {}

function checkNothingIsLeft(run) {
  for (const { result } of run.all("holds"))
    run.expect(result.items.length === 0, "no leaks: no reservation, slot or hold is left", () => result);
  const late = run.all("recall").filter(({ from }) => from > run.quietAt);
  run.expect(late.length === 0, "no leaks: an idle account returns its slices", () => late);
  for (const { result } of run.all("undelivered"))
    run.expect(result.items.length === 0, "events: in the end none is waiting", () => result);
}

const CHECKS = [
  checkDecisions,
  checkWorkers,
  checkAccess,
  checkPenalties,
  checkPayments,
  checkViews,
  checkGrants,
  checkDays,
  checkBills,
  checkEvents,
  checkAddresses,
  checkNothingIsLeft,
];

/**
 * Holds a history against what the docs promise, and stops at the first thing wrong with it. Nothing in this folder
 * imports from `src`. Each check's name begins with its promise; `checks` counts how often each was made.
 */
export function judge(scenario, history) {
  const checks = new Map();
  const run = new Run(scenario, history, (holds, check, evidence) => {
    checks.set(check, (checks.get(check) ?? 0) + 1);
    if (!holds) throw Object.assign(new Violation(JSON.stringify(evidence())), { check });
  });
  try {
    const counters = new Counters(run);
    for (const check of CHECKS) check(run, counters);
    return { checks };
  } catch (error) {
    const check = error instanceof Violation ? error.check : "closed: every result has the expected shape";
    const { type, object, id, from = 0 } = run.about ?? {};
    const subject = [type, object, id].filter(Boolean).join(" ");
    const detail = `At ${Math.floor(from)} ms (${subject}): ${error instanceof Violation ? error.message : error.stack}`;
    return { checks, violation: { check, detail } };
  }
}
