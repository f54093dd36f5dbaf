// A Worker whose limits are in its `LIMITS` variable. Several of them can share one `Limiter`.
import { createLimiter } from "../../src/index.ts";
import { withProbe } from "../support/probe.ts";

export { Directory, Limiter, Traffic } from "../support/probe.ts";

export default withProbe({
  async fetch(request, env) {
    if (env.OTHER && request.headers.has("x-other")) return env.OTHER.fetch(request);
    const name = new URL(request.url).pathname.slice(1);
    // A new key each time, so that no isolate repeats a refusal by a clock that the test does not move.
    const caller = { id: "acme", key: crypto.randomUUID() };
    const { ok } = await createLimiter({ limits: JSON.parse(env.LIMITS) }).limit(name, caller);
    return new Response(null, { status: ok ? 200 : 429 });
  },
});
