import type { LimitStatus } from "../../core/limits/status.ts";
import type { Dialect } from "../../policy/schema.ts";
import { API_ERRORS, isApiDialect } from "./api-errors.ts";
import { creditsOf, type Verdict, type Wording, wordingOf } from "./verdict.ts";

const PROBLEM_TYPES = "https://iana.org/assignments/http-problem-types#";
const TITLES: Record<number, string> = {
  400: "Bad Request",
  401: "Unauthorized",
  402: "Payment Required",
  403: "Forbidden",
  404: "Not Found",
  413: "Content Too Large",
  415: "Unsupported Media Type",
  429: "Too Many Requests",
  502: "Bad Gateway",
  503: "Service Unavailable",
  504: "Gateway Timeout",
};

/** The arguments of `new Response`. */
export type Answer = [body: string | null, init: { status: number; headers: Record<string, string> }];

/** Esclusa's own answer to a request that it does not pass on. */
export function answer(verdict: Verdict, dialect: Dialect, requestId: string): Answer {
  const wording = wordingOf(verdict);
  const { status, retryAfterMs } = wording;
  const retryAfterS = retryAfterMs === undefined ? undefined : Math.ceil(retryAfterMs / 1000);
  const headers = ownHeaders(dialect === "standard" ? "application/problem+json" : "application/json");
  if (retryAfterS !== undefined && (dialect !== "simple" || verdict.outcome !== "refused"))
    headers["Retry-After"] = String(retryAfterS);
  // A `simple` client tells refusals apart by their sentence. A policy's own message replaces it, so a header must say.
  const hasMessage = (verdict.outcome === "refused" || verdict.outcome === "shed") && verdict.message !== undefined;
  if (dialect === "simple" && hasMessage) headers["x-should-retry"] = String(retryAfterS !== undefined);
  if (isApiDialect(dialect) && retryAfterS === undefined && verdict.outcome !== "upstream")
    headers["x-should-retry"] = "false";
  if (dialect === "anthropic") headers["request-id"] = requestId;
  if (status === 401) headers["WWW-Authenticate"] = "Bearer";
  return [JSON.stringify(bodyOf(verdict, wording, dialect, requestId)), { status, headers }];
}

/** The answer of a route with `respond = "credits"`. */
export function creditsAnswer(quota: LimitStatus): Answer {
  return [
    JSON.stringify({ success: true, credits: creditsOf(quota) }),
    { status: 200, headers: ownHeaders("application/json") },
  ];
}

function ownHeaders(type: string): Record<string, string> {
  return { "Content-Type": type, "Cache-Control": "no-store" };
}

function bodyOf(verdict: Verdict, wording: Wording, dialect: Dialect, requestId: string): object {
  if (isApiDialect(dialect)) return API_ERRORS[dialect](wording, requestId);
  const { status, reason, sentence, credits } = wording;
  switch (dialect) {
    case "simple":
      return { success: false, error: sentence, credits };
    case "coded":
      return { code: wording.code ?? status, msg: wording.codedSentence ?? sentence, request_id: requestId, credits };
    case "standard": {
      const by = verdict.outcome === "refused" ? verdict.by : undefined;
      const limit = verdict.outcome === "shed" ? verdict.limit : by?.name;
      const problem = limit && problemType(status, by);
      return {
        type: problem ? PROBLEM_TYPES + problem : "about:blank",
        title: TITLES[status],
        status,
        detail: sentence,
        code: reason,
        "violated-policies": limit && [limit],
        resets_at: by?.resetsAt && !by.onLease ? new Date(by.resetsAt).toISOString() : undefined,
        request_id: requestId,
        credits,
      };
    }
  }
}

function problemType(status: number, by: LimitStatus | undefined): string | undefined {
  if (status === 429) return by?.blockedUntil !== undefined ? "abnormal-usage-detected" : "quota-exceeded";
  return status === 503 ? "temporary-reduced-capacity" : undefined;
}
