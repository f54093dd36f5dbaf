import { type Context, type Env, Hono } from "hono";
import { Authenticator } from "../admin/authenticator.ts";
import { AdminError } from "../admin/error.ts";
import { Throttled } from "../admin/throttled.ts";
import { changeRoutes } from "./changes.tsx";
import { formOf } from "./form.ts";
import { checkSignInToken } from "./form-token.ts";
import { historyRoutes } from "./history/routes.tsx";
import { link } from "./links.ts";
import { lookUpRoutes } from "./look-ups.tsx";
import type { ConsoleOptions } from "./options.ts";
import { Session } from "./session.ts";
import { showSignIn, showThrottledSignIn } from "./sign-in.tsx";

const HOME = link("/operator");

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
    .get("/sign-in", (c) => c.redirect(HOME))
    .post("/sign-in", async (c) => {
      const session = sessionOf(c);
      await checkSignInToken(c);
      const { credential = "", next } = await formOf(c);
      try {
        if (!(await guard.identify(credential, { admin: options.adminToken(c) }, await options.address(c))))
          return showSignIn(c, { as: "operator", next, problem: "That is not the admin token." }, 401);
        await session.start();
        return c.redirect(ownPage(next), 303);
      } catch (error) {
        if (error instanceof Throttled) return showThrottledSignIn(c, { as: "operator", next }, error);
        throw error;
      }
    })
    .post("/sign-out", async (c) => {
      await sessionOf(c).signOut();
      return c.redirect(HOME, 303);
    })
    .use(async (c, next) => {
      if (await sessionOf(c).resume()) return next();
      if (c.req.method === "POST")
        return showSignIn(c, { as: "operator", problem: "You are signed out, so nothing was done." }, 401);
      const { pathname, search } = new URL(c.req.url);
      return showSignIn(c, { as: "operator", next: pathname + search }, pathname === HOME ? 200 : 401);
    })
    .route("/", lookUpRoutes(options.operatorBackend))
    .route(
      "/",
      historyRoutes<E>("operator", async (c) => {
        const { account = "" } = c.req.query();
        return { role: "operator", backend: await options.operatorBackend(c), account, who: account };
      }),
    )
    .route("/", changeRoutes(options.operatorBackend));
  return app;
}

/** Signing in leads on to the page that was asked for, but never out of the console. */
function ownPage(next: string | undefined): string {
  return next?.startsWith(HOME) && /^(\/[a-z]+)?(\?[!-~]*)?$/.test(next.slice(HOME.length)) ? next : HOME;
}
