import { attempt } from "./attempts.ts";
import { Call } from "./call.ts";
import { type FetchOptions, settingsOf } from "./options.ts";
import { Pace } from "./pace.ts";
import { Queue } from "./queue.ts";

export {
  CapacityError,
  CostError,
  PaymentError,
  PendingError,
  QuotaError,
  RateLimitError,
  RefusalError,
} from "./errors.ts";
export type { FetchOptions, Rate } from "./options.ts";
export type { Credits } from "./refusal.ts";

const MAX_ORIGINS = 100;

/**
 * A `fetch` that paces all its callers together, and retries what can be retried. It throws a `RefusalError`
 * for a refusal that it gives up on, and returns every other response. Share one for each account.
 *
 * @example
 * const api = createFetch();
 * const headers = { "X-API-Key": "your key" };
 * const pages = await Promise.all([1, 2, 3].map((page) => api(`https://api.example.com/items/${page}`, { headers })));
 */
export function createFetch(
  options: FetchOptions = {},
): (input: Request | URL | string, init?: RequestInit) => Promise<Response> {
  const settings = settingsOf(options);
  const queues = new Map<string, Queue>();

  /** One origin's refusals must not hold back calls to another. The least recently used is forgotten. */
  function queueOf(origin: string): Queue {
    const queue = queues.get(origin) ?? new Queue(new Pace(settings));
    queues.delete(origin);
    queues.set(origin, queue);
    if (queues.size > MAX_ORIGINS) queues.delete(queues.keys().next().value as string);
    return queue;
  }

  return async function pacedFetch(input, init) {
    const call = new Call(input, init, settings);
    return attempt(call, queueOf(new URL(call.request.url).origin), settings);
  };
}
