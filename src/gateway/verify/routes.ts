import { type Context, Hono } from "hono";
import { waitUntil } from "#runtime";
import { Operator } from "../../admin/access/operator.ts";
import { Backend, succeeded } from "../../admin/backend.ts";
import { AdminError } from "../../admin/error.ts";
import { accountObject, getAccount } from "../../admin/operations/accounts.ts";
import type { Opened } from "../../admin/verify/contract.ts";
import { trialPolicy } from "../../admin/verify/policy.ts";
import {
  closeTrial,
  hasAlarmFired,
  openTrial,
  revokeTrialKey,
  setAlarm,
  settleTrialHold,
  type Trial,
  trialOf,
} from "../../admin/verify/trial.ts";
import { tryWebhook } from "../../admin/verify/webhook.ts";
import { limiterOf } from "../../edge/bindings.ts";
import type { Hooks } from "../../http/middleware/pipeline.ts";
import type { LimiterEnv } from "../../objects/limiter/limiter.ts";
import type { Policy } from "../../policy/policy.ts";
import type { GatewayEnv, Services } from "../env.ts";
import { callWithKey } from "./call.ts";
import { originRoutes, tryOrigin } from "./origins.ts";

export type ControlEnv = { Bindings: GatewayEnv & LimiterEnv & { services: Services; hooks: Hooks } };
type Env = ControlEnv & { Variables: { trial: Trial } };

/** With no directory it writes no audit entry, since nothing that a trial changes outlasts it. */
const VERIFIER = new Operator("verify", "admin");

const policyInForce = async ({ env }: Context<Env>): Promise<Policy> =>
  succeeded(await env.services.policies.current()).policy;

/** The gateway's side of `esclusa verify`. `authenticate` throws unless the caller may verify. */
export function verifyRoutes(authenticate: (c: Context) => Promise<unknown>): Hono<Env> {
  return new Hono<Env>()
    .basePath("/:secret")
    .use(async (c, next) => {
      await authenticate(c);
      const secret = c.req.param("secret") ?? "";
      if (!/^[\da-f]{32}$/.test(secret)) throw new AdminError(400, "A run is named by 32 hexadecimal digits");
      const { services, ADMIN_TOKEN = "" } = c.env;
      const current = await services.policies.current();
      const policy = trialPolicy("policy" in current ? current.policy.region : undefined);
      const backend = new Backend(limiterOf(c.env), policy, VERIFIER, { ...services, source: "file" });
      c.set("trial", await trialOf(backend, secret, ADMIN_TOKEN));
      await next();
    })
    .put("/", async (c) => {
      const { policy } = succeeded(await c.env.services.policies.check());
      await openTrial(c.var.trial);
      const origins = [...originRoutes(policy).keys()];
      const opened: Opened = { account: c.var.trial.account, origins, limiter_timeout_ms: policy.limiterTimeoutMs };
      return c.json(opened);
    })
    .delete("/", async (c) => {
      const closing = closeTrial(c.var.trial);
      // A second Ctrl-C ends the command, and must not stop the erasure.
      waitUntil(closing.catch(() => {}));
      await closing;
      return c.json({});
    })
    .get("/account", async (c) => c.json(await getAccount(c.var.trial.backend, c.var.trial.account)))
    .post("/calls/:name{[a-z]+}", (c) => callWithKey(c, c.var.trial, `/${c.req.param("name")}`, c.env.hooks))
    .post("/settlement", async (c) => c.json(await settleTrialHold(c.var.trial)))
    .post("/revocation", async (c) => c.json(await revokeTrialKey(c.var.trial)))
    .put("/alarm", async (c) => {
      await setAlarm(c.var.trial);
      return c.json({});
    })
    .get("/alarm", async (c) => c.json({ fired: await hasAlarmFired(c.var.trial) }))
    .post("/origins/:binding", async (c) => {
      await accountObject(c.var.trial.backend, c.var.trial.account);
      return c.json(await tryOrigin(c.env, await policyInForce(c), c.req.param("binding"), c.req.url));
    })
    .post("/webhook", async (c) => {
      await accountObject(c.var.trial.backend, c.var.trial.account);
      return c.json(await tryWebhook(c.env, c.var.trial.backend));
    });
}
