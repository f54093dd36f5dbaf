import { AdminError } from "./error.ts";

/** A 429 that knows how long to wait. */
export class Throttled extends AdminError {
  readonly retryAfterMs: number;

  constructor(message: string, retryAfterMs: number) {
    super(429, message);
    this.retryAfterMs = retryAfterMs;
  }
}

/** The seconds for an error's `Retry-After`; undefined if waiting does not help. */
export function retryAfterS(error: AdminError): number | undefined {
  if (error instanceof Throttled) return Math.ceil(error.retryAfterMs / 1000);
  return error.status === 429 || error.status === 503 ? 1 : undefined;
}
