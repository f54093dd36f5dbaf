import { discard } from "./body.ts";
import type { Call } from "./call.ts";
import { errorOf } from "./errors.ts";
import { retryAfterMsOf } from "./hints.ts";
import type { Settings } from "./options.ts";
import type { Queue } from "./queue.ts";
import { type Refusal, refusalOf } from "./refusal.ts";
import { backoffMs, sleep, spreadMs } from "./waits.ts";

/** Sends a call until it has an answer to keep, or nothing more is worth trying. */
export async function attempt(call: Call, queue: Queue, settings: Settings): Promise<Response> {
  const { signal } = call.request;
  const { pace } = queue;
  // The calls that met the last refusals are no longer waiting, so this call starts the back-off afresh.
  if (queue.isEmpty) pace.strikes = 0;
  for (let goesFirst = false; ; ) {
    const send = await queue.turn(signal, goesFirst);
    let response: Response;
    let refusal: Refusal | undefined;
    try {
      response = await call.send();
      refusal = await refusalOf(response);
      signal.throwIfAborted();
    } catch (error) {
      pace.lost(send, performance.now());
      queue.serve();
      if (signal.aborted || !call.isIdempotent || !call.canRepeat) throw error;
      await sleep(backoffMs(call.attempts, settings.baseDelayMs), signal);
      continue;
    }

    if (refusal?.curable && pace.refused(send, refusal, performance.now()) && call.canRepeat) {
      discard(response);
      if (pace.waitsOnItself(refusal)) call.excused++;
      // After one refusal a call stays first in the queue. After more it goes to the back, so that no single call
      // uses up all its attempts on probing.
      goesFirst = pace.strikes <= 1;
      continue;
    }
    if (!refusal?.curable) pace.passed(send, response.headers, performance.now());
    queue.serve();
    if (refusal) throw errorOf(response, refusal, call.attempts);

    if (!isTransientFailure(response) || !call.isIdempotent || !call.canRepeat) return response;
    const askedMs = retryAfterMsOf(response.headers);
    if (askedMs !== undefined && askedMs > settings.maxWaitMs) return response;
    discard(response);
    await sleep(askedMs === undefined ? backoffMs(call.attempts, settings.baseDelayMs) : spreadMs(askedMs), signal);
  }
}

/**
 * Whether this is a server error that a retry may cure. 501 and 505 are permanent: they say what the server cannot
 * do.
 */
function isTransientFailure({ status, headers }: Response): boolean {
  return status >= 500 && status !== 501 && status !== 505 && headers.get("x-should-retry") !== "false";
}
