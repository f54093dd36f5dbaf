import { createLimiter } from "esclusa";

// better-auth gives each call its rule, which replaces these numbers.
const limiter = createLimiter({ limits: { auth: { type: "sliding-window", limit: 100, window: "10s" } } });

/** better-auth's `rateLimit.customStorage`. A rule's window is in seconds. */
export const esclusaStorage = {
  async consume(key: string, { max, window }: { max: number; window: number }) {
    const { ok, retryAfterMs } = await limiter.limit("auth", key, { limit: max, window: `${window}s` });
    return { allowed: ok, retryAfter: retryAfterMs === undefined ? null : Math.ceil(retryAfterMs / 1000) };
  },
};
