import { NEVER } from "./rule.ts";

/** How many grants that have something left an account may have. */
export const MAX_OPEN_GRANTS = 1000;
/** A spent grant stays on its list, so that a refund can go back to it. Past this many, the oldest are added up. */
const MAX_SPENT_GRANTS = MAX_OPEN_GRANTS;

/** A deposit to a quota, as one period sees it. */
export interface Grant {
  id: string;
  /** When it was deposited. */
  at: number;
  /** Absent if it ends with the period. */
  endsAt?: number;
  left: number;
  /** What it has paid in this period, for use and for holds. */
  paid: number;
  /** When the first and the last request that it paid for were admitted. */
  paidFor?: [first: number, last: number];
  /** It has ended, or was reversed. Whatever goes back to it is gone. */
  isOver?: true;
}

/** What a period's grants have to pay for. */
export interface Demand {
  /** What is used or held, apart from what is never billed. */
  billable: number;
  allowance: number;
  periodEnd: number;
}

const sum = (grants: readonly Grant[], field: "left" | "paid"): number =>
  grants.reduce((total, grant) => total + grant[field], 0);
export const leftOf = (grants: readonly Grant[]): number => sum(grants, "left");
export const paidBy = (grants: readonly Grant[]): number => sum(grants, "paid");

export const endOf = ({ endsAt }: Grant, periodEnd: number): number => endsAt ?? periodEnd;

/** The grants that an ended period keeps: those that paid something in it, or ended with it. */
export function keptBy(grants: readonly Grant[], periodEnd: number): Grant[] {
  return grants.filter((grant) => grant.paid > 0 || endOf(grant, periodEnd) === periodEnd);
}

/** What grants add to a period: all that they paid, and the rest of those that end with it. */
export function includedBy(grants: readonly Grant[], periodEnd: number): number {
  return paidBy(grants) + leftOf(grants.filter((grant) => endOf(grant, periodEnd) === periodEnd));
}

/** When the first grant ends that has a date of its own. */
export function firstEndOf(grants: readonly Grant[]): number {
  return grants.reduce((first, { endsAt = NEVER, isOver }) => (isOver ? first : Math.min(first, endsAt)), NEVER);
}

/** The grants that have something left, in the order in which they are spent. */
export function openOf(grants: readonly Grant[], periodEnd: number): Grant[] {
  return grants.filter(({ left }) => left > 0).sort((a, b) => endOf(a, periodEnd) - endOf(b, periodEnd));
}

/** Ends the grant, and gives what was left of it. */
export function endGrant(grant: Grant): number {
  const { left } = grant;
  grant.left = 0;
  grant.isOver = true;
  return left;
}

export function withGrant(grants: readonly Grant[], added: Grant): Grant[] {
  const oldest = new Set(grants.filter(({ left }) => left === 0).slice(0, -MAX_SPENT_GRANTS));
  const paid = paidBy([...oldest]);
  const merged: Grant[] = paid > 0 ? [{ id: "", at: 0, left: 0, paid, isOver: true }] : [];
  return [...merged, ...grants.filter((grant) => !oldest.has(grant)), added];
}

/** The grants that go on into the next period. */
export function outliving(grants: readonly Grant[], periodEnd: number): Grant[] {
  return grants
    .filter((grant) => !grant.isOver && endOf(grant, periodEnd) > periodEnd)
    .map(({ id, at, endsAt, left }) => ({ id, at, endsAt, left, paid: 0 }));
}

/** Takes an amount from the grants that end first. `onTake` hears of each part. */
export function takeFrom(
  grants: readonly Grant[],
  amount: number,
  periodEnd: number,
  onTake?: (grant: Grant, part: number) => void,
): void {
  let rest = amount;
  for (const grant of openOf(grants, periodEnd)) {
    if (rest === 0) return;
    const part = Math.min(rest, grant.left);
    grant.left -= part;
    rest -= part;
    onTake?.(grant, part);
  }
}

/**
 * Has the grants pay for all that is past the allowance, and for nothing else. `change` is what a request that was
 * admitted at `takenAt` has just added to the demand. A refund comes off overage, and then goes back to the grants
 * that were paying at that time.
 */
export function apportion(grants: readonly Grant[], demand: Demand, takenAt: number, change = 0): void {
  const { billable, allowance, periodEnd } = demand;
  const unpaid = (): number => billable - allowance - paidBy(grants);
  if (change < 0) {
    const werePaying = grants.filter(({ paidFor }) => paidFor && paidFor[0] <= takenAt && takenAt <= paidFor[1]);
    giveBack(werePaying, Math.min(-change, -unpaid()), periodEnd);
  }
  if (unpaid() > 0) {
    takeFrom(grants, unpaid(), periodEnd, (grant, part) => {
      const [first, last] = grant.paidFor ?? [takenAt, takenAt];
      grant.paid += part;
      grant.paidFor = [Math.min(first, takenAt), Math.max(last, takenAt)];
    });
  } else if (paidBy(grants) > 0) {
    const open = grants.filter(({ isOver }) => !isOver);
    giveBack(open, -unpaid(), periodEnd);
    // What an ended grant paid stays paid, but must not outlast the use itself, as after a reset.
    giveBack(grants, paidBy(grants) - billable, periodEnd);
  }
}

/** The grant that paid last is the first to get something back. */
function giveBack(grants: readonly Grant[], amount: number, periodEnd: number): void {
  if (amount <= 0) return;
  const lastPaid = ({ paidFor }: Grant): number => paidFor?.[1] ?? 0;
  const payers = grants
    .filter(({ paid }) => paid > 0)
    .sort((a, b) => lastPaid(a) - lastPaid(b) || endOf(a, periodEnd) - endOf(b, periodEnd));
  let rest = amount;
  for (const grant of payers.reverse()) {
    const part = Math.min(rest, grant.paid);
    grant.paid -= part;
    if (!grant.isOver) grant.left += part;
    if (grant.paid === 0) grant.paidFor = undefined;
    rest -= part;
  }
}
