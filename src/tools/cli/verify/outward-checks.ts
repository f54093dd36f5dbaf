import type { OriginAnswer, WebhookAnswer } from "../../../admin/verify/contract.ts";
import { callOut } from "../../../runtime/outbound.ts";
import { type Finding, failed, passed, skipped } from "./check.ts";
import type { Run } from "./run.ts";

const TIMEOUT_MS = 10_000;
const SAME_SECRET = "Check that it has the same ORIGIN_SECRET as the gateway";

const isRefusal = (status: number): boolean => status === 401 || status === 403;

export async function webhook(run: Run): Promise<Finding> {
  const answer = await run.ask<WebhookAnswer>("POST", "/webhook");
  switch (answer.outcome) {
    case "unset":
      return skipped("WEBHOOK_URL is not set");
    case "delivered":
      return passed("The receiver took a signed webhook.test event");
    case "paused":
      return failed("Events are paused. Run `esclusa events resend` once the receiver is ready");
    case "failed":
      return failed(
        `A webhook.test event was not delivered: ${answer.error}. Check WEBHOOK_URL, and that the receiver has the same ` +
          "WEBHOOK_SECRET and answers 2xx to any type. A Worker of the same zone needs the binding WEBHOOK",
      );
  }
}

/** Any status of the API's own will do, since it need not serve `/`. From 502 up, a proxy speaks for a dead one. */
export function origin(answer: OriginAnswer): Finding {
  if ("fault" in answer) return failed(answer.fault);
  const seen = `It answered GET / with ${answer.status}`;
  if (answer.status >= 502) return failed(`${seen}. Check that the API behind that address is running`);
  return passed(answer.sent_secret && isRefusal(answer.status) ? `${seen}. ${SAME_SECRET}` : seen);
}

/** Calls the origin from here. `throughGateway` is how it answered the gateway, if a route goes to it. */
export async function originSecret(url: string | undefined, throughGateway?: OriginAnswer): Promise<Finding> {
  if (url === undefined) return skipped("Give --origin URL to check that the origin refuses direct calls");
  for (const [what, headers] of [
    ["no secret", {}],
    ["a wrong secret", { "Esclusa-Secret": "esclusa-verify" }],
  ] as const) {
    const status = await statusOf(url, headers);
    if (!isRefusal(status))
      return failed(
        `A direct call with ${what} got ${status}, so callers may be able to skip the limits. ` +
          "Have the origin answer 401 or 403 unless Esclusa-Secret equals ORIGIN_SECRET",
      );
  }
  const seen = "Direct calls with no secret and with a wrong one were refused";
  if (!throughGateway || "fault" in throughGateway) return passed(seen);
  if (!throughGateway.sent_secret) return failed(`${seen}, but the gateway has no secret to send. Set ORIGIN_SECRET`);
  // Such an origin has the wrong secret, or refuses for another reason and may not check the secret at all.
  if (isRefusal(throughGateway.status))
    return failed(`${seen}, but so was the gateway's GET /. ${SAME_SECRET}, and needs no other credential there`);
  return passed(seen);
}

async function statusOf(url: string, headers: Record<string, string>): Promise<number> {
  try {
    const response = await callOut(url, { headers, redirect: "manual", signal: AbortSignal.timeout(TIMEOUT_MS) });
    await response.body?.cancel();
    return response.status;
  } catch (error) {
    const { message, cause } = error as Error & { cause?: Error };
    throw new Error(
      `The origin did not answer a direct call (${cause?.message || message}). Check --origin, or leave it out if a firewall hides the origin`,
    );
  }
}
