import type { Env } from "./env.ts";
import { callAccount } from "./gateway.ts";
import { listSubscriptions, type Subscription } from "./stripe.ts";

const IN_FORCE = ["trialing", "active", "past_due"];
/** How long after a cycle's start Stripe may make the event that tells of it. */
const EVENT_LAG_S = 600;

/** The settings of an account that follow its subscription. */
interface Terms {
  plan: string | null;
  billing_day: number;
}

/**
 * Gives an account the plan and billing day of its subscription. Events repeat and come out of order, so the
 * subscription is read afresh, and an account that agrees with it is left alone. A period is thus closed only once.
 */
export async function followSubscription(env: Env, changed: Subscription, changedAtS: number): Promise<void> {
  const account = changed.metadata?.esclusa_account;
  if (!account) return;
  const listed = await listSubscriptions(env, changed.customer);
  const own = listed.filter(({ metadata }) => metadata?.esclusa_account === account);
  const subscription = own.find(({ status }) => IN_FORCE.includes(status));
  const present = await callAccount<Terms>(env, "GET", account);
  const { cycleStartS, ...terms } = subscription
    ? termsOf(subscription)
    : { plan: null, billing_day: present.billing_day, cycleStartS: 0 };
  if (terms.plan === present.plan && terms.billing_day === present.billing_day) return;
  // A change in the middle of a cycle is prorated by Stripe, and there the month's usage goes on.
  const beganCycle = cycleStartS >= changedAtS - EVENT_LAG_S;
  // What a cancelled plan used would fill the free allowance. An unpaid subscription may come back within its cycle.
  const isCancelled = own.length === 0;
  await callAccount(env, "PATCH", account, { body: { ...terms, close_period: beganCycle || isCancelled } });
}

function termsOf({ id, status, billing_cycle_anchor, items }: Subscription): Terms & { cycleStartS: number } {
  const item = items.data.find(({ price }) => price.metadata?.esclusa_plan);
  if (!item) throw new Error(`No price of the subscription ${id} has the metadata esclusa_plan`);
  // A trial's anchor is its end. Otherwise the anchor has the true day, which a short month may lack.
  const anchorS = status === "trialing" ? item.current_period_start : billing_cycle_anchor;
  return {
    plan: item.price.metadata?.esclusa_plan ?? null,
    billing_day: new Date(anchorS * 1000).getUTCDate(),
    cycleStartS: item.current_period_start,
  };
}
