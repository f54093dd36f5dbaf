import type { Answer } from "../responses/answer.ts";

const EXPOSED = [
  "Retry-After, X-Request-Id, X-RateLimit-Limit, X-RateLimit-Remaining, RateLimit, RateLimit-Policy, x-should-retry",
  "x-ratelimit-limit-requests, x-ratelimit-remaining-requests, x-ratelimit-reset-requests",
  "x-ratelimit-limit-tokens, x-ratelimit-remaining-tokens, x-ratelimit-reset-tokens, request-id",
].join(", ");

/** The method that a preflight asks about; null for any other request. */
export function preflightMethod({ method, headers }: Request): string | null {
  return method === "OPTIONS" && headers.has("origin") ? headers.get("access-control-request-method") : null;
}

/**
 * Allows the method and headers that were asked for. A browser still refuses unless `setCorsHeaders` allows its origin.
 */
export function preflightAnswer(request: Request, method: string): Answer {
  return [
    null,
    {
      status: 204,
      headers: {
        "Access-Control-Allow-Methods": method,
        "Access-Control-Allow-Headers": request.headers.get("access-control-request-headers") ?? "",
        "Access-Control-Max-Age": "7200",
        "Cache-Control": "no-store",
      },
    },
  ];
}

/** Lets a page of a listed origin read the response and its limit headers. */
export function setCorsHeaders(headers: Headers, request: Request, origins: string[]): void {
  const origin = request.headers.get("origin");
  headers.append("Vary", "Origin");
  if (origin === null || !(origins.includes(origin) || origins.includes("*"))) return;
  // "*" is sent as it is. Echoing the page's origin would let any site call the API with its user's cookies.
  headers.set("Access-Control-Allow-Origin", origins.includes(origin) ? origin : "*");
  headers.append("Access-Control-Expose-Headers", EXPOSED);
}
