import { type Context, type Env, Hono } from "hono";
import { AdminError } from "../admin/error.ts";
import { viewOwn } from "../admin/keys.ts";
import type { Me } from "../admin/views.ts";
import { formOf } from "./form.ts";
import { ROOT } from "./links.ts";
import type { ConsoleOptions } from "./options.ts";
import { OverviewPage } from "./pages/overview.tsx";
import { SignInPage } from "./pages/sign-in.tsx";
import { render } from "./parts/layout.tsx";
import { Session } from "./session.ts";

const SUSPENDED = "This account is suspended. Ask the API's provider about it.";

/** The session holds the key, and every page is read with it, so a revocation holds at once. */
export function customerRoutes<E extends Env>(options: ConsoleOptions<E>): Hono<E> {
  const sessionOf = (c: Context<E>): Session => new Session(c, "customer", [options.secret(c)]);

  async function view(c: Context<E>, key: string | undefined): Promise<Me | 401 | 403> {
    try {
      return await viewOwn(await options.customerBackend(c), c.req.raw, key);
    } catch (error) {
      if (error instanceof AdminError && (error.status === 401 || error.status === 403)) return error.status;
      throw error;
    }
  }

  const refuse = (c: Context<E>, status: 401 | 403, unknown: string): Response | Promise<Response> =>
    render(c, <SignInPage as="customer" problem={status === 403 ? SUSPENDED : unknown} />, status);

  return new Hono<E>()
    .get("/", async (c) => {
      const key = await sessionOf(c).read();
      if (key === undefined) return render(c, <SignInPage as="customer" />);
      const me = await view(c, key);
      if (typeof me === "object") return render(c, <OverviewPage me={me} />);
      sessionOf(c).end();
      return refuse(c, me, "The key you signed in with no longer works.");
    })
    .get("/sign-in", (c) => c.redirect(ROOT))
    .post("/sign-in", async (c) => {
      const { credential } = await formOf(c);
      const me = await view(c, credential);
      if (typeof me !== "object") return refuse(c, me, "That key is unknown or revoked.");
      await sessionOf(c).start(credential);
      return c.redirect(ROOT, 303);
    })
    .post("/sign-out", (c) => {
      sessionOf(c).end();
      return c.redirect(ROOT, 303);
    });
}
