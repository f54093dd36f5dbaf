import type { Overage } from "./overage.ts";

/** The bindings of wrangler.toml, and the secrets. */
export interface Env {
  GATEWAY: Fetcher;
  CUSTOMERS: KVNamespace;
  OVERAGE: DurableObjectNamespace<Overage>;
  LIMIT: string;
  METER_ID: string;
  METER_EVENT_NAME: string;
  CURRENCY: string;
  MONEY_DECIMALS: number;
  STRIPE_URL: string;
  WEBHOOK_SECRET: string;
  ADMIN_TOKEN: string;
  STRIPE_KEY: string;
  STRIPE_WEBHOOK_SECRET: string;
}
