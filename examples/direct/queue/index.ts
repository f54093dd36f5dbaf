import { createLimiter } from "esclusa";

export { Limiter } from "esclusa";

interface Env {
  OUTBOX: Queue<string>;
  PROVIDER_URL: string;
}

// The provider allows 5 calls a second. The window is a little longer, since calls take varying times to reach it.
const limiter = createLimiter({
  limits: { provider: { type: "sliding-window", limit: 5, window: "1500ms" } },
});

export default {
  async fetch(request: Request, env: Env): Promise<Response> {
    const texts = await request.json<string[]>();
    await env.OUTBOX.sendBatch(texts.map((body) => ({ body })));
    return new Response(null, { status: 202 });
  },

  async queue(batch: MessageBatch<string>, env: Env): Promise<void> {
    const deliver = async (message: Message<string>): Promise<void> => {
      // Every consumer names the same caller, so they all share one count.
      const { ok, retryAfterMs = 1000 } = await limiter.limit("provider", "sms", { waitMs: 20_000 });
      if (!ok) return message.retry({ delaySeconds: Math.ceil(retryAfterMs / 1000) });
      const response = await fetch(env.PROVIDER_URL, { method: "POST", body: message.body });
      await response.body?.cancel();
      if (response.ok) message.ack();
      else message.retry();
    };
    await Promise.all(batch.messages.map((message) => deliver(message).catch(() => message.retry())));
  },
};
