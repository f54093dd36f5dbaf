import { type Context, type Env, Hono } from "hono";
import { AdminError } from "../admin/error.ts";
import { isToken } from "../admin/routes.ts";
import { changeRoutes } from "./changes.tsx";
import { formOf } from "./form.ts";
import { link } from "./links.ts";
import { lookUpRoutes } from "./look-ups.tsx";
import type { ConsoleOptions } from "./options.ts";
import { SignInPage } from "./pages/sign-in.tsx";
import { render } from "./parts/layout.tsx";
import { Session } from "./session.ts";

const HOME = link("/operator");

/** The operator's door, and the pages behind it. */
export function operatorRoutes<E extends Env>(options: ConsoleOptions<E>): Hono<E> {
  /** The token helps to seal the session and is not in it. With no token, nobody has a session. */
  function sessionOf(c: Context<E>): Session {
    const token = options.adminToken(c);
    if (!token) throw new AdminError(403, "The operator's pages are closed, since no admin token is set.");
    return new Session(c, "operator", [options.secret(c), token]);
  }

  const app = new Hono<E>();
  app
    .get("/sign-in", (c) => c.redirect(HOME))
    .post("/sign-in", async (c) => {
      const session = sessionOf(c);
      const { credential, next } = await formOf(c);
      if (!(await isToken(credential, options.adminToken(c))))
        return render(c, <SignInPage as="operator" next={next} problem="That is not the admin token." />, 401);
      await session.start();
      return c.redirect(ownPage(next), 303);
    })
    .post("/sign-out", (c) => {
      sessionOf(c).end();
      return c.redirect(HOME, 303);
    })
    .use(async (c, next) => {
      if ((await sessionOf(c).read()) !== undefined) return next();
      if (c.req.method === "POST")
        return render(c, <SignInPage as="operator" problem="You are signed out, so nothing was done." />, 401);
      const { pathname, search } = new URL(c.req.url);
      return render(c, <SignInPage as="operator" next={pathname + search} />, pathname === HOME ? 200 : 401);
    })
    .route("/", lookUpRoutes(options.operatorBackend))
    .route("/", changeRoutes(options.operatorBackend));
  return app;
}

/** Signing in leads on to the page that was asked for, but never out of the console. */
function ownPage(next: string | undefined): string {
  return next?.startsWith(HOME) && /^(\/[a-z]+)?(\?[!-~]*)?$/.test(next.slice(HOME.length)) ? next : HOME;
}
