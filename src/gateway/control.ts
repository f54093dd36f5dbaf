import { type Context, Hono } from "hono";
import { waitUntil } from "#runtime";
import { Operator } from "../admin/access/operator.ts";
import { SessionStore } from "../admin/access/sessions.ts";
import { openApiDocument } from "../admin/api/openapi.ts";
import { adminRoutes, authenticate, errorAnswer, ownRoutes, type RouteOptions } from "../admin/api/routes.ts";
import { Backend, type CurrentPolicy, succeeded } from "../admin/backend.ts";
import { consoleRoutes } from "../admin/console/app.tsx";
import { AdminError } from "../admin/error.ts";
import type { Unavailable } from "../core/protocol/decision.ts";
import { limiterOf } from "../edge/bindings.ts";
import { newRequestId } from "../edge/request-id.ts";
import { addressOf } from "../identity/address.ts";
import { log } from "../runtime/log.ts";
import { type ControlEnv as Env, verifyRoutes } from "./verify/routes.ts";

/** A customer's calls only read. */
const CUSTOMER = new Operator("customer", "read");

function backendOf({ env }: Context<Env>, operator: Operator, current: CurrentPolicy | Unavailable): Backend {
  const { policy, source } = succeeded(current);
  return new Backend(limiterOf(env), policy, operator, { ...env.services, source });
}

/** Asks the directory for the policy, since an operator's call may name something that was pushed a moment ago. */
const newestBackend = async (c: Context<Env>, operator: Operator): Promise<Backend> =>
  backendOf(c, operator, await c.env.services.policies.check());
const cachedBackend = async (c: Context<Env>, operator: Operator = CUSTOMER): Promise<Backend> =>
  backendOf(c, operator, await c.env.services.policies.current());

/**
 * The caller's address group. If the policy cannot be read, no proxy is trusted, so that the push which replaces it
 * still gets through.
 */
async function address(c: Context<Env>): Promise<string> {
  const current = await c.env.services.policies.current();
  return addressOf(c.req.raw, "policy" in current ? current.policy.trustedProxies : []);
}

const admin: RouteOptions<Env> = {
  control: ({ env }, operator) => ({ ...env.services, operator }),
  secrets: ({ env }) => ({ admin: env.ADMIN_TOKEN, settle: env.SETTLE_TOKEN, directory: env.services.directory }),
  address,
  backend: newestBackend,
  cachedBackend,
};

let openApi: object | undefined;
let sessions: SessionStore | undefined;

/** Everything under `/_esclusa`. */
export const control: Hono<Env> = new Hono<Env>()
  .basePath("/_esclusa")
  .use(async (c, next) => {
    await next();
    c.header("X-Request-Id", newRequestId());
    c.header("Cache-Control", "no-store");
  })
  .get("/status", async (c) => {
    const status = await c.env.services.health.status();
    return c.json(status, status.status === "ok" ? 200 : 503);
  })
  .route("/", ownRoutes<Env>(cachedBackend))
  .get("/openapi.json", (c) => {
    openApi ??= openApiDocument();
    return c.json(openApi);
  })
  .route(
    "/console",
    consoleRoutes<Env>({
      adminToken: ({ env }) => env.ADMIN_TOKEN,
      sessions: ({ env }) => {
        sessions ??= new SessionStore(env.services.directory);
        return sessions;
      },
      directory: ({ env }) => env.services.directory,
      address,
      customerBackend: cachedBackend,
      operatorBackend: newestBackend,
      report: (error) => log.write({ event: "error", error: "a console page failed", cause: String(error) }, waitUntil),
    }),
  )
  .route(
    "/verify",
    verifyRoutes((c) => authenticate(c, admin, { action: "gateway.verify" })),
  )
  .route("/", adminRoutes(admin))
  .notFound((c) =>
    errorAnswer(
      new AdminError(404, `There is no ${c.req.method} call at this path; /_esclusa/openapi.json lists them`),
      c,
    ),
  )
  .onError(errorAnswer);
