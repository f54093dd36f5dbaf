import type { LimitedRequest } from "../edge/limited-request.ts";
import type { Refusal } from "../edge/refusal.ts";
import { isApiDialect } from "../http/responses/api-errors.ts";
import { setLimitHeaders, setRetryAdvice } from "../http/responses/limit-headers.ts";

/** What the middleware would add to an app's own response. */
export function headersOf({ policy, requestId, limits }: LimitedRequest, refusal?: Refusal): Record<string, string> {
  if (policy.shadow) return {};
  const headers: Record<string, string> = { "X-Request-Id": requestId };
  const set = (name: string, value: string): void => {
    headers[name] = value;
  };
  setLimitHeaders({ set }, 200, policy.dialect, limits);
  if (refusal?.retryAfterMs === undefined) return headers;
  const seconds = String(Math.ceil(refusal.retryAfterMs / 1000));
  set("Retry-After", seconds);
  if (isApiDialect(policy.dialect)) setRetryAdvice({ set, get: () => seconds }, 429);
  return headers;
}
