import { type Context, type Env, Hono } from "hono";
import { Authenticator } from "../access/authenticator.ts";
import { ROOT } from "../access/operator.ts";
import { operatorOf } from "../access/sessions.ts";
import { AdminError, Throttled } from "../error.ts";
import { areEventsPaused } from "../operations/events.ts";
import { getPolicy } from "../operations/policy.ts";
import { accountChanges } from "./changes/account.tsx";
import { keyChanges } from "./changes/key.tsx";
import { limitChanges } from "./changes/limit.tsx";
import { changeRoutes } from "./changes/routes.tsx";
import { formOf } from "./form-values.ts";
import { historyRoutes } from "./history/routes.tsx";
import { landingOf, OPERATOR_HOME } from "./links.ts";
import { lookUpRoutes } from "./look-ups.tsx";
import type { ConsoleOptions } from "./options.ts";
import { takeFlash } from "./session/flash.ts";
import { checkSignInToken } from "./session/form-token.ts";
import { Session } from "./session/session.ts";
import { pageOf, showSignIn, showThrottledSignIn } from "./session/sign-in.tsx";
import { visitOf } from "./visit.ts";

/** The operator's sign-in, and the pages that need it. */
export function operatorRoutes<E extends Env>(options: ConsoleOptions<E>): Hono<E> {
  // The console has an allowance of its own, so that a person's typing never locks out the admin API's scripts.
  const guard = new Authenticator({ freeRepeats: false });

  /** The operator's session. Throws a 403 if no admin token is set. */
  function sessionOf(c: Context<E>): Session {
    const token = options.adminToken(c);
    if (!token) throw new AdminError(403, "The operator's pages are closed, since no admin token is set.");
    return new Session(c, options.sessions(c), "operator", token);
  }

  const app = new Hono<E>();
  app
    .get("/sign-in", (c) => c.redirect(OPERATOR_HOME))
    .post("/sign-in", async (c) => {
      const session = sessionOf(c);
      await checkSignInToken(c);
      const { credential = "", next } = await formOf(c);
      try {
        const secrets = { admin: options.adminToken(c), directory: options.directory(c) };
        const operator = await guard.identify(credential, secrets, await options.address(c));
        if (!operator)
          return showSignIn(c, { as: "operator", next, problem: "That token is unknown or revoked." }, 401);
        await session.start(undefined, operator.name === ROOT ? undefined : credential);
        return c.redirect(landingOf("operator", next), 303);
      } catch (error) {
        if (error instanceof Throttled) return showThrottledSignIn(c, { as: "operator", next }, error);
        throw error;
      }
    })
    .post("/sign-out", async (c) => {
      await sessionOf(c).signOut();
      return c.redirect(OPERATOR_HOME, 303);
    })
    .use(async (c, next) => {
      const isPost = c.req.method === "POST";
      const here = await pageOf(c, "operator");
      const session = sessionOf(c);
      const claims = await session.resume();
      if (!claims) {
        const problem = isPost ? "You are signed out, so nothing was done." : undefined;
        return showSignIn(
          c,
          { as: "operator", next: here, problem },
          isPost || c.req.path !== OPERATOR_HOME ? 401 : 200,
        );
      }
      const operator = await operatorOf(options.directory(c), claims.session);
      if (!operator) {
        await session.end(claims);
        const problem = `The token you signed in with was revoked${isPost ? ", so nothing was done" : ""}.`;
        return showSignIn(c, { as: "operator", next: here, problem }, 401);
      }
      const backend = await options.operatorBackend(c, operator);
      const flash = isPost ? undefined : await takeFlash(c, here);
      // A notice is no reason for a page to fail.
      const [policy, eventsArePaused] = await Promise.all([
        getPolicy(backend),
        areEventsPaused(backend).catch(() => false),
      ]);
      (c as Context).set("visit", { backend, session: claims.session, policy, eventsArePaused, here, flash });
      return next();
    })
    .route("/", lookUpRoutes)
    .route(
      "/",
      historyRoutes<E>("operator", async (c) => {
        const { account = "" } = c.req.query();
        return { role: "operator", backend: visitOf(c).backend, account, who: account };
      }),
    )
    .route("/", changeRoutes({ ...limitChanges, ...accountChanges, ...keyChanges }));
  return app;
}
