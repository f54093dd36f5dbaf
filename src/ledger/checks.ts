import type { Counter } from "../limits/counter.ts";
import { followsCost } from "../limits/definition.ts";
import { isRate } from "../limits/kinds.ts";
import type { Penalty } from "../limits/penalty.ts";
import { NEVER } from "../limits/rule.ts";
import { SlidingWindow } from "../limits/sliding-window.ts";
import type { LimitStatus } from "../limits/status.ts";
import { TokenBucket } from "../limits/token-bucket.ts";
import type { CounterSet } from "./counter-set.ts";
import type { Refused } from "./decision.ts";
import type { LimitCharge } from "./line.ts";
import type { InForce } from "./rules.ts";
import type { LedgerState } from "./state.ts";

/** One line of a request, held against its counter in this object. */
export interface Check {
  limit: InForce;
  line: LimitCharge;
  scope: CounterSet;
  counter: Counter;
  penalty: Penalty | undefined;
  over: boolean;
}

export function check(book: LedgerState, limit: InForce, line: LimitCharge, key?: string): Check {
  const scope = book.scope(line.per === "key" ? key : undefined);
  const counter = scope.counter(line.name, limit.rule, book.now);
  const penalty = limit.definition.penalty && scope.penalty(line.name);
  const over = counter.waitMs(line.amount) > 0 || (penalty !== undefined && penalty.waitMs(book.now) > 0);
  return { limit, line, scope, counter, penalty, over };
}

export function refuses({ over, limit }: Check): boolean {
  return over && !limit.definition.shadow;
}

/** A shadow rate limit counts as it would if enforced, or it would run up a debt that nobody owes. */
function isUncounted({ over, line, limit }: Check): boolean {
  return over && limit.definition.shadow === true && isRate(line.type);
}

/** Whether no response can give this line back. */
export function isFinal({ line, limit }: Check): boolean {
  return isRate(line.type) && !followsCost(line) && !limit.definition.countOn;
}

/** Takes every line that counts, and returns those. */
export function take(book: LedgerState, checks: Check[]): LimitCharge[] {
  const lines: LimitCharge[] = [];
  for (const checked of checks) {
    const { line, scope, counter } = checked;
    if (isUncounted(checked)) {
      noteRefusal(book, checked);
      continue;
    }
    counter.add(book.now, line.held ? 0 : line.amount, line.held ? line.amount : 0);
    lines.push(line);
    // A key's counters can fall out of memory at any time, so they are always written.
    const ahead = scope === book.own && isFinal(checked) && counter instanceof TokenBucket;
    if (!(ahead && counter.coversTake())) scope.changed = true;
  }
  return lines;
}

/** Records a refusal where the limit asks for it, and tells whether that changed anything. */
function noteRefusal(book: LedgerState, { limit, line, scope, counter, penalty, over }: Check): boolean {
  const { countRejected, penalty: terms } = limit.definition;
  // A request that could never fit says nothing of the client's pace, and would fill the whole window.
  const logged = countRejected === true && counter instanceof SlidingWindow && line.amount <= limit.rule.limit;
  if (logged) counter.addRefused(line.amount);
  const struck = over && terms !== undefined && penalty?.strike(book.now, terms) === true;
  if (logged || struck) scope.changed = true;
  return logged || struck;
}

export function standing(book: LedgerState, checked: Check): LimitStatus {
  const { limit, line, counter, penalty, over } = checked;
  const { name, type, per, unit, amount } = line;
  const { limit: ceiling, used, held, remaining } = counter.usage();
  const blockMs = penalty?.waitMs(book.now) ?? 0;
  const result: LimitStatus = {
    name,
    type,
    per,
    unit,
    source: limit.source,
    limit: ceiling,
    used,
    held,
    remaining: blockMs > 0 ? 0 : remaining,
    cost: amount,
    waitMs: Math.max(blockMs, counter.waitMs(amount)),
  };
  if (isRate(type)) {
    const resetMs = counter.waitMs(result.remaining + 1);
    result.windowMs = limit.rule.windowMs;
    result.resetMs = Math.max(blockMs, resetMs === NEVER ? 0 : resetMs);
  }
  if (limit.rule.period) result.period = limit.rule.period;
  if (over) result.over = true;
  if (blockMs > 0) result.blockedUntil = book.now + blockMs;
  if (limit.definition.shadow) result.shadow = true;
  if (isUncounted(checked)) result.uncounted = true;
  return result;
}

/** Speaks of the limit that refuses for longest; of equals, the first. At least one must be over. */
function refusal(limits: LimitStatus[]): Refused {
  const enforced = limits.filter((limit) => !limit.shadow);
  const by = enforced.filter((limit) => limit.over).reduce((a, b) => (b.waitMs > a.waitMs ? b : a));
  const rateWaits = enforced.filter((limit) => isRate(limit.type)).map((limit) => limit.waitMs);
  return { outcome: "refused", limits, by: by.name, waitMs: Math.max(by.waitMs, ...rateWaits) };
}

/** Refuses a request. `theirs` are the standings of the shared objects that were asked. */
export function refuse(
  book: LedgerState,
  checks: Check[],
  theirs: LimitStatus[],
): { decision: Refused; recorded: boolean } {
  const recorded = checks.map((checked) => noteRefusal(book, checked)).includes(true);
  return { decision: refusal(checks.map((checked) => standing(book, checked)).concat(theirs)), recorded };
}

/** The refusal that an id has had already, told again with nothing recorded. */
export function repeatedRefusal(book: LedgerState, checks: Check[], by: string): Refused | undefined {
  if (!checks.some(({ line }) => line.name === by)) return undefined;
  return refusal(checks.map((checked) => standing(book, { ...checked, over: checked.line.name === by })));
}
