import { createLimiter } from "esclusa";

export { Limiter } from "esclusa";

const limiter = createLimiter({
  limits: {
    emails: { type: "sliding-window", limit: 3, window: "1m" },
    recipients: { type: "quota", unit: "recipients", limit: 100, period: "day" },
  },
});

export default {
  async fetch(request: Request): Promise<Response> {
    // The Worker that calls this one has authenticated the account. Never trust this header from the public.
    const account = request.headers.get("X-Account");
    if (!account) return new Response("Unauthorized", { status: 401 });
    const to = new URL(request.url).searchParams.getAll("to");

    await using job = await limiter.reserve(["emails", "recipients"], account, { cost: { recipients: to.length } });
    if (!job.ok) {
      const headers = new Headers();
      if (job.retryAfterMs) headers.set("Retry-After", String(Math.ceil(job.retryAfterMs / 1000)));
      return Response.json({ error: job.reason, limit: job.by }, { status: 429, headers });
    }

    // This stands for the sending. Only the addresses that took the email are charged.
    const delivered = to.filter((address) => address.includes("@"));
    if (delivered.length === 0) await job.cancel();
    else await job.settle({ recipients: delivered.length });
    return Response.json({ delivered });
  },
};
