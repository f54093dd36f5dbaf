import type { Env } from "./env.ts";

// Stripe's wire formats. Times are in milliseconds, as in the rest of the Worker.

const API_VERSION = "2025-04-30.basil";
/** Esclusa waits 15 s for a webhook's answer, and one delivery makes at most four calls. */
const TIMEOUT_MS = 3500;
const SIGNATURE_LIFE_MS = 300_000;

// From https://docs.stripe.com/currencies, which differs from ISO 4217: it gives ISK and UGX two decimals.
const NO_DECIMALS = "bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf".split(" ");
const THREE_DECIMALS = "bhd jod kwd omr tnd".split(" ");

/** How many decimals Stripe's amounts have in this currency. */
export function decimalsOf(currency: string): number {
  if (NO_DECIMALS.includes(currency)) return 0;
  return THREE_DECIMALS.includes(currency) ? 3 : 2;
}

/** Stripe accepts a meter event for a customer that it does not have, and drops it later. So ask first. */
export async function checkCustomer(env: Env, customer: string): Promise<void> {
  const { status, text } = await call(env, `/v1/customers/${encodeURIComponent(customer)}`);
  if (status !== 200) throw new Error(`Stripe answered ${status} for the customer ${customer}: ${text}`);
  if ((JSON.parse(text) as { deleted?: boolean }).deleted) throw new Error(`The customer ${customer} is deleted`);
}

/** The fields of a Subscription that are read here. Its times are in seconds. */
export interface Subscription {
  id: string;
  customer: string;
  status: string;
  billing_cycle_anchor: number;
  metadata?: { esclusa_account?: string };
  items: { data: { current_period_start: number; price: { metadata?: { esclusa_plan?: string } } }[] };
}

/** A customer's subscriptions, apart from those that are cancelled. */
export async function listSubscriptions(env: Env, customer: string): Promise<Subscription[]> {
  const { status, text } = await call(env, `/v1/subscriptions?${new URLSearchParams({ customer, limit: "100" })}`);
  if (status !== 200) throw new Error(`Stripe answered ${status} for the subscriptions of ${customer}: ${text}`);
  return (JSON.parse(text) as { data: Subscription[] }).data;
}

export interface MeterEvent {
  identifier: string;
  customer: string;
  value: number;
}

/** Resolves once Stripe has the event, from this call or from an earlier one with its identifier. */
export async function sendMeterEvent(env: Env, { identifier, customer, value }: MeterEvent, at: number): Promise<void> {
  // There is no Idempotency-Key, since Stripe would refuse a retry whose timestamp has changed.
  const form = new URLSearchParams({
    event_name: env.METER_EVENT_NAME,
    identifier,
    timestamp: String(Math.floor(at / 1000)),
    "payload[stripe_customer_id]": customer,
    "payload[value]": String(value),
  });
  const { status, text } = await call(env, "/v1/billing/meter_events", form);
  const isRepeat = status === 400 && text.includes(`already exists with identifier ${identifier}`);
  if (status !== 200 && !isRepeat) throw new Error(`Stripe answered ${status} to meter event ${identifier}: ${text}`);
}

/** The sum of a customer's meter events. Stripe takes whole minutes, and adds events up some time after they arrive. */
export async function meterTotal(env: Env, customer: string, from: number, to: number): Promise<number> {
  const minute = (at: number): string => String(Math.floor(at / 60_000) * 60);
  const query = new URLSearchParams({ customer, start_time: minute(from), end_time: minute(to) });
  const { status, text } = await call(env, `/v1/billing/meters/${env.METER_ID}/event_summaries?${query}`);
  if (status !== 200) throw new Error(`Stripe answered ${status} for the total of ${customer}: ${text}`);
  const { data } = JSON.parse(text) as { data: { aggregated_value: number }[] };
  return data.reduce((sum, summary) => sum + summary.aggregated_value, 0);
}

/** The header is `t=SECONDS,v1=HEX`, with one `v1` for each secret while a secret is being replaced. */
export async function isSignedByStripe(env: Env, body: string, header: string): Promise<boolean> {
  if (!env.STRIPE_WEBHOOK_SECRET) throw new Error("STRIPE_WEBHOOK_SECRET is not set");
  const seconds = /\bt=(\d+)/.exec(header)?.[1];
  if (!seconds || Date.now() - Number(seconds) * 1000 > SIGNATURE_LIFE_MS) return false;
  const bytes = (text: string): Uint8Array => new TextEncoder().encode(text);
  const hmac = { name: "HMAC", hash: "SHA-256" };
  const key = await crypto.subtle.importKey("raw", bytes(env.STRIPE_WEBHOOK_SECRET), hmac, false, ["sign"]);
  const signature = new Uint8Array(await crypto.subtle.sign("HMAC", key, bytes(`${seconds}.${body}`)));
  const expected = bytes(Array.from(signature, (byte) => byte.toString(16).padStart(2, "0")).join(""));
  const given = header.match(/(?<=\bv1=)[\da-f]{64}/g) ?? [];
  return given.some((hex) => crypto.subtle.timingSafeEqual(bytes(hex), expected));
}

async function call(env: Env, path: string, form?: URLSearchParams): Promise<{ status: number; text: string }> {
  const response = await fetch(env.STRIPE_URL + path, {
    method: form ? "POST" : "GET",
    headers: { Authorization: `Bearer ${env.STRIPE_KEY}`, "Stripe-Version": API_VERSION },
    body: form,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  return { status: response.status, text: await response.text() };
}
