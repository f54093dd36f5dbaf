import type { Clock } from "../time/clock.ts";
import type { BodyReader } from "./read-ahead.ts";

/** A source that never waits would otherwise keep the timer from running. */
const READS_PER_TURN = 64;

/** Reads a body and keeps none of it. Resolves when it ends or breaks, or after `timeoutMs`. */
export async function discard(reader: BodyReader, timeoutMs: number, clock: Clock): Promise<void> {
  const readAll = async (): Promise<void> => {
    for (let reads = 1; !(await reader.read()).done; reads++)
      if (reads % READS_PER_TURN === 0) await new Promise((resolve) => setTimeout(resolve, 1));
  };
  const late = Promise.withResolvers<void>();
  const cancelTimer = clock.after(timeoutMs, late.resolve);
  await Promise.race([readAll().catch(() => {}), late.promise]);
  cancelTimer();
}
