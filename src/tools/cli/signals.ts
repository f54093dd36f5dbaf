const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
/** One Ctrl-C can arrive twice: from the terminal, and passed on by npm. */
const ECHO_MS = 500;

/** Calls `onFirst` for the first signal that asks this process to end, and `onSecond` for a later one. */
export function onStopSignals(onFirst: (signal: string) => void, onSecond: (signal: string) => void): void {
  let firstAt: number | undefined;
  const listener = (signal: string): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      onFirst(signal);
    } else if (performance.now() - firstAt > ECHO_MS) onSecond(signal);
  };
  for (const signal of SIGNALS) {
    // Miniflare's listeners are removed, since they would kill workerd and exit at once.
    const earlier = process.listeners(signal);
    process.on(signal, listener);
    for (const other of earlier) process.off(signal, other);
  }
}

/**
 * Calls `listener` when the shell that npm started ends. npm passes a signal only to that shell, so this process
 * never receives it.
 */
export function onNpmEnd(listener: () => void): void {
  if (!process.env.npm_lifecycle_event) return;
  const parent = process.ppid;
  const timer = setInterval(() => {
    if (process.ppid === parent) return;
    clearInterval(timer);
    listener();
  }, 200).unref();
}
