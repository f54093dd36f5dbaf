import { type Context, Hono } from "hono";
import { DECIDED_HEADER, type Decided } from "../../admin/verify/contract.ts";
import { HOLD } from "../../admin/verify/policy.ts";
import type { Trial } from "../../admin/verify/trial.ts";
import { type Hooks, pipeline } from "../../http/middleware/pipeline.ts";

/** Takes a call with the trial's key through the gateway's own pipeline. A handler stands in for the origin. */
export async function callWithKey(c: Context, { backend, key }: Trial, path: string, hooks: Hooks): Promise<Response> {
  const startedAt = Date.now();
  let decided: Decided | undefined;
  // A trial is no traffic, so it stays out of the live view and the fair shares, and logs only a limiter's failure.
  const unwatched: Hooks = {
    ...hooks,
    screen: undefined,
    onDecision(state, verdict) {
      const cause = verdict?.outcome === "unavailable" ? verdict.cause : undefined;
      state.quiet = verdict !== undefined && cause === undefined;
      decided = { outcome: verdict?.outcome ?? "admitted", ms: Date.now() - startedAt, cause };
    },
  };
  const app = new Hono()
    .use((inner, next) => pipeline(inner, next, backend.policy, unwatched))
    .all("*", (inner) => inner.json({}, 200, { [HOLD.header]: HOLD.id }));
  const request = new Request(new URL(path, c.req.url), { headers: { Authorization: `Bearer ${key}` } });
  const response = await app.fetch(request, c.env, c.executionCtx);
  if (decided) response.headers.set(DECIDED_HEADER, encodeURIComponent(JSON.stringify(decided)));
  return response;
}
