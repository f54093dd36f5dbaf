const MAX_BACKOFF_MS = 30_000;
const RETRY_AFTER_JITTER_MS = 250;

/** The wait after this many failures in a row: from one to two times a step that doubles, up to a minute. */
export function backoffMs(failures: number, baseMs: number): number {
  return Math.min(baseMs * 2 ** (failures - 1), Math.max(baseMs, MAX_BACKOFF_MS)) * (1 + Math.random());
}

/** A little more than the server asked for, so that clients told the same do not return together. */
export function spreadMs(retryAfterMs: number): number {
  return retryAfterMs + Math.random() * RETRY_AFTER_JITTER_MS;
}

/** Settles as `work` does, or rejects with the signal's reason as soon as there is one. */
export async function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  signal.throwIfAborted();
  let abort = (): void => {};
  const aborted = new Promise<never>((_, reject) => {
    abort = () => reject(signal.reason);
  });
  signal.addEventListener("abort", abort);
  try {
    return await Promise.race([work, aborted]);
  } finally {
    signal.removeEventListener("abort", abort);
  }
}

export async function sleep(ms: number, signal: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const slept = new Promise((resolve) => {
    timer = setTimeout(resolve, ms);
  });
  try {
    await unlessAborted(slept, signal);
  } finally {
    clearTimeout(timer);
  }
}
