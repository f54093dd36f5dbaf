export interface Watcher {
  /** Cuts the response once it has been silent for this long. */
  silenceMs?: number;
  /** The client's. */
  signal: AbortSignal;
  onChunk(chunk: Uint8Array): Promise<void> | undefined;
  /** Called once. The client sees the end only when it resolves; it must not reject. */
  onEnd(whole: boolean): Promise<void>;
}

/** Calls `cut` when the client leaves, or when `heard` has not been called for too long. */
export function watch({ silenceMs, signal }: Watcher, cut: (reason: Error) => void): { heard(): void; stop(): void } {
  let heardAt = Date.now();
  let timer: ReturnType<typeof setTimeout> | undefined;
  const listen = (limitMs: number): void => {
    const leftMs = heardAt + limitMs - Date.now();
    if (leftMs > 0) timer = setTimeout(() => listen(limitMs), leftMs);
    else cut(new Error("The response was silent for too long"));
  };
  const onAbort = (): void => cut(new Error("The client left"));
  if (silenceMs !== undefined) listen(silenceMs);
  if (signal.aborted) queueMicrotask(onAbort);
  else signal.addEventListener("abort", onAbort);
  return {
    heard: () => {
      heardAt = Date.now();
    },
    stop: () => {
      clearTimeout(timer);
      signal.removeEventListener("abort", onAbort);
    },
  };
}

/**
 * The same bytes, each chunk as it comes. A body that breaks or is cut breaks this one too. A client that
 * knows the `length` takes the last byte for the end, so the last chunk waits for `onEnd`.
 */
export function tapBody(
  body: ReadableStream<Uint8Array>,
  length: number | undefined,
  watcher: Watcher,
): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  let output: ReadableStreamDefaultController<Uint8Array>;
  let bytes = 0;
  let lastChunk: Uint8Array | undefined;
  let over = false;
  let cancelled = false;
  const end = async (whole: boolean, reason?: unknown): Promise<void> => {
    if (over) return;
    over = true;
    watching.stop();
    if (!whole) reader.cancel(reason).catch(() => {});
    await watcher.onEnd(whole);
    if (!whole) return output.error(reason);
    if (cancelled) return;
    if (lastChunk) output.enqueue(lastChunk);
    output.close();
  };
  const pull = async (): Promise<void> => {
    const { done, value } = await reader.read();
    if (done || over) return end(true);
    watching.heard();
    await watcher.onChunk(value);
    bytes += value.byteLength;
    if (bytes !== length) return output.enqueue(value);
    lastChunk ??= value;
    return pull();
  };
  const watching = watch(watcher, (reason) => void end(false, reason));
  return new ReadableStream<Uint8Array>({
    expectedLength: length,
    start: (controller) => {
      output = controller;
    },
    pull: () => pull().catch((error) => end(false, error)),
    cancel: (reason) => {
      cancelled = true;
      return end(false, reason);
    },
  });
}
