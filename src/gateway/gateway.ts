import { type Context, Hono } from "hono";
import { waitUntil } from "#runtime";
import { limiterOf } from "../edge/bindings.ts";
import { directoryOf } from "../edge/directory-client.ts";
import { newRequestId } from "../edge/request-id.ts";
import { type Hooks, pipeline } from "../http/middleware/pipeline.ts";
import { anthropic, gemini, ollama, openai } from "../http/models/apis.ts";
import { answer } from "../http/responses/answer.ts";
import { Cache } from "../identity/cache.ts";
import { Callers } from "../identity/callers.ts";
import { credentialOf, hashOf, keyIdOf } from "../identity/credential.ts";
import { type Identity, Keys } from "../identity/keys.ts";
import { isOwnPath, withoutDotSegments } from "../policy/paths.ts";
import type { Policy } from "../policy/policy.ts";
import { log } from "../runtime/log.ts";
import type { GatewayEnv, Services } from "./env.ts";
import { Health } from "./health.ts";
import { keyHooks } from "./key-hooks.ts";
import { deployedRegion, Policies } from "./policies.ts";
import { proxy } from "./proxy.ts";
import { TrafficLink } from "./traffic/link.ts";
import { TrafficWatch } from "./traffic/watch.ts";

type Env = { Bindings: GatewayEnv };

/** The deployed Worker: the middleware, a proxy behind it, and the admin API beside it. */
export function createApp(policyToml: string): Hono<Env> {
  let services: Services | undefined;
  const servicesOf = ({ env }: Context<Env>): Services => {
    if (!services) {
      const region = deployedRegion(policyToml);
      const [directory, cache] = [directoryOf(env, region), new Cache(env.CACHE)];
      const policies = new Policies(policyToml, directory, cache);
      const keys = new Keys(directory, cache);
      const callers = new Callers(keys, directory, cache, env.JWKS);
      const traffic = new TrafficWatch(new TrafficLink(env.TRAFFIC, region));
      services = { directory, policies, keys, callers, traffic, health: new Health(policies, limiterOf(env)) };
    }
    return services;
  };
  const identify = (c: Context, policy: Policy, fresh = false): Identity | Promise<Identity> =>
    servicesOf(c).callers.identify(credentialOf(c.req.raw, policy.identity), c.req.raw, policy, fresh);
  const hooks: Hooks = {
    identify,
    keys: keyHooks((c, policy) => identify(c, policy, true)),
    isAnonymous: (c, policy) => credentialOf(c.req.raw, policy.identity) === undefined,
    fingerprint: async (c, policy) => {
      const credential = credentialOf(c.req.raw, policy.identity);
      return credential && keyIdOf(await hashOf(credential));
    },
    // `OPTIONS *` has no URL.
    path: (c) => (URL.canParse(c.req.url) ? withoutDotSegments(c.req.url).pathname : "*"),
    screen: (state) => services?.traffic.screen(state),
    onDecision: (state, verdict) => services?.traffic.countDecision(state, verdict),
    apis: { openai, anthropic, gemini, ollama },
    unmatched: "refuse",
    verbatim: true,
  };

  return new Hono<Env>()
    .use(async (c, next) => {
      if (isOwnPath(c.req.path)) {
        // Loaded on first use, so that an isolate that only proxies never runs this code.
        const { control } = await import("./control.ts");
        return control.fetch(c.req.raw, { ...c.env, services: servicesOf(c), hooks }, c.executionCtx);
      }
      const current = await servicesOf(c).policies.current();
      if ("policy" in current) return pipeline(c, next, current.policy, hooks);
      servicesOf(c).traffic.countUnavailable();
      return refuseUnavailable(current.cause);
    })
    .all("*", (c) => proxy(c, servicesOf(c).traffic))
    .onError((error) => refuseUnavailable(String(error)));
}

/**
 * Refuses a request in the standard dialect, as "limiter unavailable". With no policy, there is no other dialect to
 * use and no `on_failure` to allow it.
 */
function refuseUnavailable(cause: string): Response {
  const requestId = newRequestId();
  log.write({ event: "refusal", request_id: requestId, status: 429, reason: "unavailable", cause }, waitUntil);
  const response = new Response(...answer({ outcome: "unavailable", cause }, "standard", requestId));
  response.headers.set("X-Request-Id", requestId);
  return response;
}
