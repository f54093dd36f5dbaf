import { createLimiter, esclusa } from "../../../src/index.ts";

const limits = { calls: { type: "quota", limit: 1, period: "day", was: ["a", "credits"] } } as const;
const limiter = createLimiter({ limits, plans: { gold: { was: "pro", calls: { limit: 2 } } } });
esclusa({
  policy: { limits, plans: { gold: { was: ["pro"] } }, routes: [{ paths: ["/"], limits: ["calls"] }] },
  account: () => "a",
});
await limiter.limit("calls", "a");
// @ts-expect-error: a former name
await limiter.limit("credits", "a");
// @ts-expect-error: a former name
createLimiter({ limits, plans: { gold: { credits: { limit: 2 } } } });
// @ts-expect-error: not a name
createLimiter({ limits, plans: { gold: { was: 5 } } });
