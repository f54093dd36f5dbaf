import gateway from "../../src/gateway/worker.ts";
import { probedCache, withProbe } from "./probe.ts";

export { Directory, Limiter, Traffic } from "./probe.ts";
export default withProbe({
  fetch: (request, env, ctx) => gateway.fetch(request, { ...env, CACHE: env.CACHE && probedCache(env.CACHE) }, ctx),
});
