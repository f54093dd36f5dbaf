import { iso } from "../../events/bodies.ts";
import { type WebhookEnv, webhookOf } from "../../events/webhook.ts";
import type { Backend } from "../backend.ts";
import { areEventsPaused } from "../operations/events.ts";
import type { WebhookAnswer } from "./contract.ts";

/** Sends one signed event that names no account. It is not stored, so a failure leaves no retry and no pause. */
export async function tryWebhook(env: WebhookEnv, backend: Backend): Promise<WebhookAnswer> {
  const deliver = webhookOf(env);
  if (!deliver) return { outcome: "unset" };
  if (await areEventsPaused(backend)) return { outcome: "paused" };
  const event = { type: "webhook.test", timestamp: iso(Date.now()), data: {} };
  const failure = await deliver(`evt_${crypto.randomUUID().replaceAll("-", "")}`, event);
  return failure ? { outcome: "failed", error: failure.error } : { outcome: "delivered" };
}
