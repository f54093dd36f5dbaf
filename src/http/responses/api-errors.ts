import type { ApiName, Dialect } from "../../policy/schema.ts";
import type { Wording } from "./verdict.ts";

const ANTHROPIC_TYPES: Record<number, string> = {
  401: "authentication_error",
  402: "billing_error",
  403: "permission_error",
  404: "not_found_error",
  429: "rate_limit_error",
  502: "api_error",
  503: "overloaded_error",
  504: "timeout_error",
};

/** Names from `google.rpc.Code`. None maps to 402, so that takes the one for a state that must be mended first. */
const GOOGLE_STATUSES: Record<number, string> = {
  401: "UNAUTHENTICATED",
  402: "FAILED_PRECONDITION",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  429: "RESOURCE_EXHAUSTED",
  502: "UNAVAILABLE",
  503: "UNAVAILABLE",
  504: "DEADLINE_EXCEEDED",
};

/** The body of an error in each model API. Each has Esclusa's reason where that API keeps a code for programs. */
export const API_ERRORS: Record<ApiName, (wording: Wording, requestId: string) => object> = {
  openai: (wording) => ({ error: { message: wording.sentence, type: openaiType(wording), code: wording.reason } }),
  anthropic: ({ status, sentence, reason }, requestId) => ({
    type: "error",
    error: {
      type: ANTHROPIC_TYPES[status] ?? "invalid_request_error",
      message: sentence,
      details: { error_code: reason },
    },
    request_id: requestId,
  }),
  gemini: (wording) => ({
    error: {
      code: wording.status,
      message: wording.sentence,
      status: GOOGLE_STATUSES[wording.status] ?? "INVALID_ARGUMENT",
      details: googleDetails(wording),
    },
  }),
  ollama: ({ sentence, reason }) => ({ error: sentence, code: reason }),
};

export function isApiDialect(dialect: Dialect): dialect is ApiName {
  return dialect in API_ERRORS;
}

function openaiType({ status, credits }: Wording): string {
  if (status === 402 || credits) return "insufficient_quota";
  if (status === 429) return "rate_limit_error";
  return status >= 500 ? "server_error" : "invalid_request_error";
}

function googleDetails({ reason, retryAfterMs }: Wording): object[] {
  const info = { "@type": "type.googleapis.com/google.rpc.ErrorInfo", reason: reason.toUpperCase(), domain: "esclusa" };
  if (retryAfterMs === undefined) return [info];
  return [
    info,
    { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: `${Math.ceil(retryAfterMs / 1000)}s` },
  ];
}
