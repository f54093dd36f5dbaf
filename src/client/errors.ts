import type { Credits, Kind, Refusal } from "./refusal.ts";

/**
 * A refusal that the client gave up on. Its subclasses name the cause, where the answer does.
 *
 * @example
 * await createFetch()("https://api.example.com/items").catch(async (error) => {
 *   if (error instanceof RefusalError) console.log(error.status, error.requestId, await error.response.json());
 * });
 */
export class RefusalError extends Error {
  override name = "RefusalError";
  readonly status: number;
  readonly requestId: string | undefined;
  /** What the last answer's `Retry-After` asked for. */
  readonly retryAfterMs: number | undefined;
  /** The limit and usage of a quota that is used up. The `openai` dialect does not give them. */
  readonly credits: Credits | undefined;
  /** How often the call was sent. */
  readonly attempts: number;
  /** The last answer, with its body unread. */
  readonly response: Response;

  constructor(response: Response, { sentence, retryAfterMs, credits }: Refusal, attempts: number) {
    super(sentence || `Refused with status ${response.status}`);
    this.status = response.status;
    this.requestId = response.headers.get("x-request-id") ?? undefined;
    this.retryAfterMs = retryAfterMs;
    this.credits = credits;
    this.attempts = attempts;
    this.response = response;
  }
}

/**
 * A rate or concurrency limit still refused at the last attempt, or asked for too long a wait.
 *
 * @example
 * if (error instanceof RateLimitError) console.log(`Try again in ${error.retryAfterMs ?? 60_000} ms`);
 */
export class RateLimitError extends RefusalError {
  override name = "RateLimitError";
}

/**
 * The platform has no capacity for the route or model, or has switched it off, or the origin is overloaded.
 *
 * @example
 * if (error instanceof CapacityError) console.log("Try another model");
 */
export class CapacityError extends RefusalError {
  override name = "CapacityError";
}

/**
 * The period's credits are spent.
 *
 * @example
 * if (error instanceof QuotaError) console.log(`Used ${error.credits?.used} of ${error.credits?.limit}`);
 */
export class QuotaError extends RefusalError {
  override name = "QuotaError";
}

/**
 * Too many uploads are unfinished.
 *
 * @example
 * if (error instanceof PendingError) console.log("Commit the open uploads first");
 */
export class PendingError extends RefusalError {
  override name = "PendingError";
}

/**
 * The balance is too low, or a spend limit is reached.
 *
 * @example
 * if (error instanceof PaymentError) console.log(error.message);
 */
export class PaymentError extends RefusalError {
  override name = "PaymentError";
}

/**
 * The request costs more than a limit could ever allow.
 *
 * @example
 * if (error instanceof CostError) console.log("Ask for fewer tokens");
 */
export class CostError extends RefusalError {
  override name = "CostError";
}

const ERRORS: Record<Kind, typeof RefusalError> = {
  rate: RateLimitError,
  capacity: CapacityError,
  quota: QuotaError,
  pending: PendingError,
  money: PaymentError,
  cost: CostError,
  final: RefusalError,
};

export function errorOf(response: Response, refusal: Refusal, attempts: number): RefusalError {
  return new ERRORS[refusal.kind](response, refusal, attempts);
}
