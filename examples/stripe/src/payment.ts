import type { Env } from "./env.ts";
import { decimalsOf } from "./stripe.ts";

/** The fields of a PaymentIntent that are read here. */
export interface Payment {
  id: string;
  amount_received: number;
  currency: string;
  metadata?: { esclusa_account?: string };
}

/** The deposit has the payment's id, and Esclusa counts each id once, so nothing is stored here. */
export async function depositPayment(env: Env, { id, amount_received, currency, metadata }: Payment): Promise<void> {
  const account = metadata?.esclusa_account;
  // Other payments, such as a subscription's invoice, buy no funds.
  if (!account) return;
  if (currency !== env.CURRENCY) throw new Error(`Payment ${id} is in ${currency}, and funds are in ${env.CURRENCY}`);
  // An exponent moves the point with no rounding. Esclusa refuses an amount that is not whole.
  const amount = Number(`${amount_received}e${env.MONEY_DECIMALS - decimalsOf(currency)}`);
  const response = await env.GATEWAY.fetch(
    `https://gateway/_esclusa/accounts/${encodeURIComponent(account)}/deposits`,
    {
      method: "POST",
      headers: { Authorization: `Bearer ${env.ADMIN_TOKEN}`, "Content-Type": "application/json" },
      body: JSON.stringify({ id, amount }),
    },
  );
  const text = await response.text();
  if (!response.ok) throw new Error(`Esclusa answered ${response.status} to the deposit of ${id}: ${text}`);
}
