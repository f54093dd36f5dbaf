/** At most `limit` calls in any `windowMs`. */
export interface Rate {
  limit: number;
  windowMs: number;
}

export interface FetchOptions {
  /** How often a call is sent, the first time included. Default 6. */
  attempts?: number;
  /** The first back-off. It doubles each time, and jitter adds up to as much again. Default 1000. */
  baseDelayMs?: number;
  /** The longest to wait out refusals with no call getting through. Default 5 minutes. */
  maxWaitMs?: number;
  /** A pace to keep from the first call on, towards each origin. Without it, the pace is learnt. */
  rate?: Rate;
  /** What sends each attempt. Default: the global `fetch`, as it is when the client is made. */
  fetch?: (request: Request, init: RequestInit) => Promise<Response>;
}

export type Settings = Required<Omit<FetchOptions, "rate">> & Pick<FetchOptions, "rate">;

/** The longest delay that `setTimeout` takes. With a longer one it fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export function settingsOf(options: FetchOptions): Settings {
  const { attempts = 6, baseDelayMs = 1000, maxWaitMs = 300_000, rate, fetch = globalThis.fetch } = options;
  checkWhole("attempts", attempts, 1);
  checkWhole("baseDelayMs", baseDelayMs, 1);
  checkWhole("maxWaitMs", maxWaitMs, 0);
  if (rate) {
    checkWhole("rate.limit", rate.limit, 1);
    checkWhole("rate.windowMs", rate.windowMs, 1);
  }
  return { attempts, baseDelayMs, maxWaitMs, rate: rate && { ...rate }, fetch };
}

function checkWhole(name: string, value: number, least: number): void {
  if (Number.isInteger(value) && value >= least && value <= MAX_TIMER_MS) return;
  throw new RangeError(`${name} must be a whole number from ${least} to ${MAX_TIMER_MS}, not ${value}`);
}
