import { Webhook, WebhookVerificationError } from "standardwebhooks";
import type { Env } from "./env.ts";
import type { ClosedPeriod } from "./overage.ts";
import { type Charge, depositPayment, type Payment, reversePack } from "./payment.ts";
import { isSignedByStripe, type Subscription } from "./stripe.ts";
import { followSubscription } from "./subscription.ts";

export { Overage } from "./overage.ts";

const answer = (status: number, text: string | null = null): Response => new Response(text, { status });

async function fromEsclusa(request: Request, env: Env): Promise<Response> {
  const webhook = new Webhook(env.WEBHOOK_SECRET);
  const event = webhook.verify(await request.text(), Object.fromEntries(request.headers));
  const { type, data } = event as { type: string; data: ClosedPeriod };
  if (type === "period.closed" && data.limit === env.LIMIT) await env.OVERAGE.getByName(data.account).bill(data);
  return answer(204);
}

async function fromStripe(request: Request, env: Env): Promise<Response> {
  const body = await request.text();
  if (!(await isSignedByStripe(env, body, request.headers.get("Stripe-Signature") ?? "")))
    return answer(400, "Stripe-Signature is wrong or too old");
  const { type, created, data } = JSON.parse(body) as { type: string; created: number; data: { object: unknown } };
  if (type === "payment_intent.succeeded") await depositPayment(env, data.object as Payment);
  if (type === "charge.refunded") await reversePack(env, data.object as Charge);
  if (type.startsWith("customer.subscription.")) await followSubscription(env, data.object as Subscription, created);
  return answer(204);
}

// A 2xx goes out only once the work is done. Both senders repeat anything else, so this Worker needs no queue.
export default {
  async fetch(request, env): Promise<Response> {
    const route = `${request.method} ${new URL(request.url).pathname}`;
    try {
      if (route === "POST /esclusa") return await fromEsclusa(request, env);
      if (route === "POST /stripe") return await fromStripe(request, env);
      return answer(404, "Not found");
    } catch (error) {
      if (error instanceof WebhookVerificationError) return answer(400, error.message);
      console.error(JSON.stringify({ event: "error", route, error: (error as Error).message }));
      return answer(503, "Not done. The Worker's log has the cause");
    }
  },
} satisfies ExportedHandler<Env>;
