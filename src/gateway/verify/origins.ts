import { AdminError } from "../../admin/error.ts";
import type { OriginAnswer } from "../../admin/verify/contract.ts";
import { plainStatus } from "../../http/middleware/pricing.ts";
import type { Policy, Route } from "../../policy/policy.ts";
import { within } from "../../runtime/time.ts";
import type { GatewayEnv } from "../env.ts";
import { BindingError, bindingOf, type Origin, originOf } from "../origins.ts";
import { send } from "../proxy.ts";

// A trial's calls to origins. The caller chooses nothing of them, and sees no body.

const ORIGIN_TIMEOUT_MS = 10_000;
const CHECK_ADDRESS = "Check its address, and that it is running and lets Cloudflare in";

/** By their codes, the errors that Cloudflare gives as a 4xx, which would pass for the origin's own answer. */
const CLOUDFLARE_ERRORS: Record<string, string> = {
  1003: "Give it a host name, since a Worker cannot call an IP address",
  1042: "Make it a service binding, since a URL cannot reach a Worker of the same zone",
};

/** A route for each origin that the policy forwards to, by the origin's binding. */
export function originRoutes({ routes, shadow }: Policy): Map<string, Route> {
  return new Map(routes.filter(({ respond }) => shadow || !respond).map((route) => [bindingOf(route), route]));
}

/** Sends `GET /`, with no provider's credential, so that it can cost nothing. */
export async function tryOrigin(env: GatewayEnv, policy: Policy, binding: string, url: string): Promise<OriginAnswer> {
  const route = originRoutes(policy).get(binding);
  if (!route) throw new AdminError(404, "No route of the policy goes to that origin");
  const timeoutMs = Math.min(ORIGIN_TIMEOUT_MS, route.originTimeoutMs ?? policy.originTimeoutMs);
  const stop = new AbortController();
  try {
    const answer = await within(timeoutMs, getRoot(originOf(env, route), new URL("/", url), stop.signal));
    return answer ?? { fault: `It did not answer in ${timeoutMs} ms. ${CHECK_ADDRESS}` };
  } catch (error) {
    if (error instanceof BindingError) return { fault: `${error.message}. Set it, and deploy again` };
    return { fault: `It could not be reached. ${CHECK_ADDRESS}` };
  } finally {
    stop.abort();
  }
}

async function getRoot({ address, secret }: Origin, url: URL, signal: AbortSignal): Promise<OriginAnswer> {
  const headers = new Headers({ "User-Agent": "esclusa", "Accept-Encoding": "identity" });
  if (secret) headers.set("Esclusa-Secret", secret);
  const { status, body } = await send(address, url, new Request(url), headers, signal);
  if (plainStatus(status) !== status) return { fault: `Cloudflare answered ${status} in its place. ${CHECK_ADDRESS}` };
  const start = status >= 400 ? (await body?.getReader().read())?.value : undefined;
  const [, code = ""] = /^error code: (\d+)/.exec(new TextDecoder().decode(start)) ?? [];
  const advice = CLOUDFLARE_ERRORS[code];
  if (advice) return { fault: `Cloudflare answered with error ${code}. ${advice}` };
  return { status, sent_secret: Boolean(secret) };
}
