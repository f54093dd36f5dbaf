/** The time and timers of work that outlasts one call, so that a test's `advance` can drive it. */
export interface Clock {
  now(): number;
  /**
   * Runs `work` after `ms`, and returns a function that cancels it. `awaited` says that a caller is
   * waiting for the timer. A test's clock keeps Node alive for no other.
   */
  after(ms: number, work: () => void, awaited?: boolean): () => void;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  after: (ms, work) => {
    const timer = setTimeout(work, ms);
    return () => clearTimeout(timer);
  },
};

/**
 * What `work` resolves to, or undefined after `timeoutMs`. The timer also keeps the runtime from
 * taking a request for hung while it waits on a promise that another request will resolve.
 */
export function within<Value>(timeoutMs: number, work: Promise<Value>): Promise<Value | undefined> {
  const late = Promise.withResolvers<undefined>();
  const timer = setTimeout(() => late.resolve(undefined), timeoutMs);
  return Promise.race([work, late.promise]).finally(() => clearTimeout(timer));
}
