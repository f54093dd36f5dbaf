export interface Watcher {
  /** Cuts the response once it has been silent for this long. */
  silenceMs?: number;
  /** The client's. */
  signal: AbortSignal;
  onChunk(chunk: Uint8Array): void;
  /** Called once. The client sees the end only when it resolves; it must not reject. */
  onEnd(whole: boolean): Promise<void>;
}

/** Calls `cut` when the client leaves, or when `heard` has not been called for too long. */
function watch({ silenceMs, signal }: Watcher, cut: (reason: Error) => void): { heard(): void; stop(): void } {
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

/** The same bytes, each chunk as it comes. A body that breaks or is cut breaks this one too. */
export function tapBody(body: ReadableStream<Uint8Array>, watcher: Watcher): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  let output: ReadableStreamDefaultController<Uint8Array>;
  let over = false;
  const end = async (whole: boolean, reason?: unknown): Promise<void> => {
    if (over) return;
    over = true;
    watching.stop();
    if (!whole) reader.cancel(reason).catch(() => {});
    await watcher.onEnd(whole);
    if (!whole) output.error(reason);
    else if (!cancelled) output.close();
  };
  let cancelled = false;
  const watching = watch(watcher, (reason) => void end(false, reason));
  return new ReadableStream<Uint8Array>({
    start: (controller) => {
      output = controller;
    },
    pull: async () => {
      try {
        const { done, value } = await reader.read();
        if (done || over) return await end(true);
        watching.heard();
        watcher.onChunk(value);
        output.enqueue(value);
      } catch (error) {
        await end(false, error);
      }
    },
    cancel: (reason) => {
      cancelled = true;
      return end(false, reason);
    },
  });
}

/** A socket that relays `origin`, so that its closing can be seen. */
export function tapSocket(origin: WebSocket, watcher: Watcher): WebSocket {
  const { 0: client, 1: near } = new WebSocketPair();
  let over = false;
  const close = async (code: number, reason: string): Promise<void> => {
    if (over) return;
    over = true;
    watching.stop();
    await watcher.onEnd(true);
    for (const socket of [origin, near]) {
      try {
        // 1005 and 1006 describe a closing, and may not be sent in one.
        if (code === 1005) socket.close();
        else socket.close(code === 1006 ? 1011 : code, reason);
      } catch {
        // That side is gone already.
      }
    }
  };
  const watching = watch(watcher, ({ message }) => void close(1001, message));
  for (const [from, to] of [
    [origin, near],
    [near, origin],
  ] as const) {
    from.binaryType = "arraybuffer";
    // Half open, so that a client's closing is answered only once its slot is free.
    from.accept({ allowHalfOpen: true });
    from.addEventListener("message", ({ data }) => {
      watching.heard();
      if (!over) to.send(data);
    });
    from.addEventListener("close", ({ code, reason }) => void close(code, reason));
    from.addEventListener("error", () => void close(1011, "The connection broke"));
  }
  return client;
}
