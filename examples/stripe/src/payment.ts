import type { Env } from "./env.ts";
import { callAccount } from "./gateway.ts";
import { decimalsOf } from "./stripe.ts";

// Each deposit's id comes from its payment's, and Esclusa counts an id once, so nothing is stored here.

/** Stripe copies a payment's metadata to its charge. */
interface Metadata {
  esclusa_account?: string;
  /** Set if the payment buys a pack of so many credits, and not funds. */
  esclusa_credits?: string;
}

/** The fields of a PaymentIntent that are read here. */
export interface Payment {
  id: string;
  amount_received: number;
  currency: string;
  metadata?: Metadata;
}

/** The fields of a Charge that are read here. */
export interface Charge {
  payment_intent: string;
  /** Whether all of it has been refunded. */
  refunded: boolean;
  metadata?: Metadata;
}

export async function depositPayment(env: Env, payment: Payment): Promise<void> {
  const { esclusa_account: account, esclusa_credits: credits } = payment.metadata ?? {};
  // Other payments, such as a subscription's invoice, buy nothing here.
  if (!account) return;
  const terms = credits
    ? { limit: env.LIMIT, amount: Number(credits), expires_at: "never" }
    : { amount: fundsOf(env, payment) };
  await callAccount(env, "POST", account, { path: "/deposits", body: { id: payment.id, ...terms } });
}

/** Takes back what is left of a pack. If the refund comes before its payment, this fails, and Stripe sends it again. */
export async function reversePack(env: Env, { payment_intent: id, refunded, metadata }: Charge): Promise<void> {
  const { esclusa_account: account, esclusa_credits: credits } = metadata ?? {};
  if (!account || !credits || !refunded) return;
  await callAccount(env, "POST", account, { path: "/deposits", body: { id: `refund-${id}`, reverses: id } });
}

function fundsOf(env: Env, { id, amount_received, currency }: Payment): number {
  if (currency !== env.CURRENCY) throw new Error(`Payment ${id} is in ${currency}, and funds are in ${env.CURRENCY}`);
  // An exponent moves the point with no rounding. Esclusa refuses an amount that is not whole.
  return Number(`${amount_received}e${env.MONEY_DECIMALS - decimalsOf(currency)}`);
}
