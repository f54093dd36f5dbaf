import { type Fields, fieldsOf, peekJson } from "./body.ts";
import { retryAfterMsOf } from "./hints.ts";

/**
 * The cause of a refusal. `rate` also covers concurrency and an unavailable limiter. `final` is a refusal of
 * unknown cause that no wait cures.
 */
export type Kind = "rate" | "capacity" | "quota" | "pending" | "money" | "cost" | "final";

export interface Credits {
  used: number;
  limit: number | "unlimited";
  remaining: number | "unlimited";
  /** Only where the quota allows overage. */
  overage?: number;
}

/** An answer that says the request was not carried out, which makes any request safe to send again. */
export interface Refusal {
  kind: Kind;
  /** Whether waiting may help. */
  curable: boolean;
  sentence: string;
  retryAfterMs: number | undefined;
  credits: Credits | undefined;
}

/** Each reason with its status, and the `coded` dialect's own numbers. */
const KINDS: Record<string, Kind> = {
  "429 rate_limit_exceeded": "rate",
  "429 concurrency_limit_exceeded": "rate",
  "429 limiter_unavailable": "rate",
  "429 too_many_unknown_keys": "rate",
  "429 body_budget_exceeded": "rate",
  "429 cost_exceeds_limit": "cost",
  "429 insufficient_quota": "quota",
  "429 too_many_pending": "pending",
  "402 insufficient_balance": "money",
  "402 spend_limit_reached": "money",
  "402 40201": "money",
  "402 40202": "money",
  "503 no_capacity": "capacity",
  "503 50301": "capacity",
};

const SIMPLE_SENTENCE =
  /^(No execution capacity$|The service is overloaded\. Retry in a moment\.$|Insufficient balance$|Spend limit reached)/;

/** Reads a refusal in any dialect. Undefined for an ordinary response of the API. */
export async function refusalOf(response: Response): Promise<Refusal | undefined> {
  const { status, headers } = response;
  if (status !== 429 && status !== 402 && status !== 503) return undefined;
  const body = await peekJson(response);
  const nested = fieldsOf(body.error);
  const sentence = [body.error, body.msg, body.detail, nested?.message].find((each) => typeof each === "string") ?? "";
  const credits = creditsOf(body);
  const retryAfterMs = retryAfterMsOf(headers);
  // With a long `Retry-After`, `x-should-retry: false` is meant for clients that would not wait that long.
  const isFinal =
    retryAfterMs === undefined
      ? headers.get("x-should-retry") === "false" || sendsRetryAfter(response, body)
      : headers.get("x-should-retry") === "false" && retryAfterMs <= 60_000;

  const code = `${status} ${codeOf(body)}`;
  let kind = KINDS[code];
  if (status === 429) kind ??= credits ? "quota" : kindOf429(sentence, isFinal, retryAfterMs);
  // A 402 or 503 from the origin may come after work was done, so one counts as a refusal only if it has marks that
  // Esclusa alone gives it.
  else if (body.success === false && (headers.has("x-should-retry") || SIMPLE_SENTENCE.test(sentence)))
    kind ??= status === 402 ? "money" : "capacity";
  // An origin may well use this word too, so the headers must be Esclusa's.
  else if (code === "503 overloaded" && isFromEsclusa(headers) && retryAfterMs !== undefined) kind = "capacity";
  if (!kind) return undefined;
  return { kind, curable: !isFinal && (kind === "rate" || kind === "capacity"), sentence, retryAfterMs, credits };
}

/** The refusal's reason or number, from wherever its dialect keeps it. */
function codeOf(body: Fields): unknown {
  const error = fieldsOf(body.error);
  // Gemini's `code` is the status. Its reason is in the first of its details, in upper case.
  if (Array.isArray(error?.details)) return String(fieldsOf(error.details[0])?.reason).toLowerCase();
  return fieldsOf(error?.details)?.error_code ?? error?.code ?? body.code;
}

/**
 * The cause of a 429 with no known code. The headers decide before the sentence does, since a policy's `message`
 * can replace any sentence.
 */
function kindOf429(sentence: string, isFinal: boolean, retryAfterMs: number | undefined): Kind {
  if (!isFinal && retryAfterMs !== undefined) return "rate";
  if (sentence.startsWith("Too many pending uploads")) return "pending";
  if (sentence.startsWith("This request costs")) return "cost";
  return isFinal ? "final" : "rate";
}

function creditsOf(body: Fields): Credits | undefined {
  const credits = fieldsOf(body.credits);
  return credits && "limit" in credits ? (credits as unknown as Credits) : undefined;
}

/** Whether the headers are those that Esclusa gives its own answers. */
function isFromEsclusa(headers: Headers): boolean {
  return headers.get("cache-control") === "no-store" && (headers.get("x-request-id") ?? "").startsWith("req_");
}

/** Whether this is Esclusa in a dialect that sends `Retry-After` whenever waiting can help. */
function sendsRetryAfter({ headers, body: stream }: Response, body: Fields): boolean {
  if (typeof body.request_id === "string") return body.request_id === headers.get("x-request-id");
  // The answer to HEAD has no body to tell the dialect by.
  const isNotSimple = headers.has("x-ratelimit-limit") || headers.get("content-type") === "application/problem+json";
  return stream === null && isFromEsclusa(headers) && isNotSimple;
}
