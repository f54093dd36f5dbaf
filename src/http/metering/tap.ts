import type { Clock } from "../../runtime/time.ts";
import { within } from "../../runtime/time.ts";
import { Gatherer } from "./gatherer.ts";
import type { BodyReader } from "./read-ahead.ts";

/** An error discards what has yet to be written, so the last events of a burst get this long to leave. */
const LAST_WRITE_MS = 20;

/** How a body ended: at its end, by its source's fault, or because the client left. */
export type BodyEnd = "whole" | "broken" | "abandoned";

export interface Watcher {
  /** Cuts the response once it has been silent for this long. */
  silenceMs?: number;
  onSilence?(): void;
  clock: Clock;
  /** How long to read on once the client has left. */
  drainMs?(): number;
  /** Aborts when the client leaves. */
  signal: AbortSignal;
  onChunk(chunk: Uint8Array): Promise<void> | undefined;
  /** Gives the bytes to pass on, after each chunk and after the end, if those are not the chunks themselves. */
  filter?: { take(): Uint8Array[] };
  /** Whether chunks that come in a burst may be joined. */
  gathers?: boolean;
  /** Called once. The client sees the end only when it resolves; it must not reject. */
  onEnd(end: BodyEnd): Promise<void>;
}

/** Calls `left` when the client leaves, and `cut` when `heard` has not been called for too long. */
export function watch(
  { silenceMs, signal, clock }: Watcher,
  cut: (reason: Error) => void,
  left = cut,
): { heard(): void; stop(): void } {
  let heardAt = clock.now();
  let cancelTimer: (() => void) | undefined;
  const checkSilence = (limitMs: number): void => {
    const leftMs = heardAt + limitMs - clock.now();
    if (leftMs > 0) cancelTimer = clock.after(leftMs, () => checkSilence(limitMs));
    else cut(new Error("The response was silent for too long"));
  };
  const onAbort = (): void => left(new Error("The client left"));
  if (silenceMs !== undefined) checkSilence(silenceMs);
  if (signal.aborted) queueMicrotask(onAbort);
  else signal.addEventListener("abort", onAbort);
  return {
    heard: () => {
      heardAt = clock.now();
    },
    stop: () => {
      cancelTimer?.();
      signal.removeEventListener("abort", onAbort);
    },
  };
}

/**
 * Passes a body on chunk by chunk, and shows each chunk to the watcher. If the source breaks or is cut, so does the
 * result. A client that knows the `length` treats the last byte as the end, so the last chunk waits for `onEnd`.
 */
export function tapBody(reader: BodyReader, length: number | undefined, watcher: Watcher): ReadableStream<Uint8Array> {
  let output: ReadableStreamDefaultController<Uint8Array>;
  let bytes = 0;
  let lastChunk: Uint8Array | undefined;
  let over = false;
  let clientLeft = false;
  let awaitsSource = false;
  let hasPassed = false;
  let pulling: Promise<void> = Promise.resolve();
  const end = async (how: BodyEnd, reason?: unknown): Promise<void> => {
    if (over) return;
    const whole = how === "whole";
    over = true;
    watching.stop();
    gatherer?.flush();
    if (!whole) reader.cancel(reason).catch(() => {});
    await watcher.onEnd(how);
    if (how === "broken" && gatherer) await new Promise((resolve) => setTimeout(resolve, LAST_WRITE_MS));
    if (!whole || clientLeft) return output.error(reason);
    for (const chunk of watcher.filter?.take() ?? (lastChunk ? [lastChunk] : [])) output.enqueue(chunk);
    output.close();
  };
  const pass = (chunk: Uint8Array): void => {
    if (!clientLeft) output.enqueue(chunk);
    hasPassed = true;
  };
  const gatherer = watcher.gathers ? new Gatherer(pass) : undefined;
  const pull = async (): Promise<void> => {
    for (hasPassed = false; !over && (clientLeft || !hasPassed); ) {
      awaitsSource = true;
      const { done, value } = await reader.read();
      awaitsSource = false;
      if (done) return end("whole");
      watching.heard();
      const reading = watcher.onChunk(value);
      if (reading) await reading;
      bytes += value.byteLength;
      const passing = watcher.filter?.take() ?? [value];
      if (bytes === length) lastChunk ??= value;
      else for (const chunk of passing) gatherer ? gatherer.add(chunk) : pass(chunk);
    }
  };
  const pullOrBreak = (): Promise<void> => {
    pulling = pulling.then(pull).catch((error) => end("broken", error));
    return pulling;
  };
  const leave = async (reason: unknown): Promise<void> => {
    if (clientLeft) return;
    clientLeft = true;
    const drainMs = watcher.drainMs?.();
    if (drainMs) await within(drainMs, pullOrBreak());
    await end("abandoned", reason);
  };
  const cutSilent = (reason: Error): Promise<void> => {
    watcher.onSilence?.();
    return end("broken", reason);
  };
  // If it is the client that has fallen silent, it is as good as gone.
  const watching = watch(watcher, (reason) => void (awaitsSource ? cutSilent(reason) : leave(reason)), leave);
  return new ReadableStream<Uint8Array>({
    expectedLength: length,
    start: (controller) => {
      output = controller;
    },
    pull: pullOrBreak,
    cancel: leave,
  });
}
