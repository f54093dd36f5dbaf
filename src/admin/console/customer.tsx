import { type Context, type Env, Hono } from "hono";
import { MAX_KEY_LENGTH } from "../../identity/credential.ts";
import type { Me } from "../api/views.ts";
import { AdminError, Throttled } from "../error.ts";
import { type KeyHolder, viewOwn } from "../operations/key-holder.ts";
import { getRefusal } from "../operations/refusal.ts";
import { formOf } from "./form-values.ts";
import { historyRoutes } from "./history/routes.tsx";
import { landingOf, ROOT } from "./links.ts";
import { optional } from "./optional.ts";
import type { ConsoleOptions } from "./options.ts";
import { OverviewPage } from "./pages/overview.tsx";
import { render } from "./parts/layout.tsx";
import { checkSignInToken } from "./session/form-token.ts";
import { spellingsOf } from "./session/pasted-key.ts";
import { Session } from "./session/session.ts";
import { pageOf, showSignIn, showThrottledSignIn } from "./session/sign-in.tsx";

const SUSPENDED = "This account is suspended. Ask the API's provider about it.";
const UNKNOWN_KEY = "That key is unknown, revoked or expired.";
const UNKNOWN_TOKEN = "That token has expired, is not valid here, or is longer than the API accepts.";
const TOO_MANY_UNKNOWN = "Too many unknown keys have come from this address. A valid key still works.";

/** The customer's pages. Each is read with the API key in the session, so revoking that key takes effect at once. */
export function customerRoutes<E extends Env>(options: ConsoleOptions<E>): Hono<E> {
  const sessionOf = (c: Context<E>): Session => new Session(c, options.sessions(c), "customer");

  async function view(c: Context<E>, key: string | undefined): Promise<Me | 401 | 403> {
    try {
      return await viewOwn(await options.customerBackend(c), { request: c.req.raw, credential: key });
    } catch (error) {
      if (!(error instanceof AdminError)) throw error;
      if (error.status === 401 || error.status === 403) return error.status;
      throw error.status === 429 ? new Throttled(TOO_MANY_UNKNOWN, 1000) : error;
    }
  }

  const refuse = (c: Context<E>, status: 401 | 403, unknown: string, next?: string): Response | Promise<Response> =>
    showSignIn(c, { as: "customer", next, problem: status === 403 ? SUSPENDED : unknown }, status);

  /** The signed-in customer, or else the sign-in page. `status` is that page's when there is no session. */
  async function resume(c: Context<E>, status: 200 | 401): Promise<{ me: Me; who: KeyHolder } | Response> {
    const session = sessionOf(c);
    const claims = await session.resume();
    const next = await pageOf(c, "customer");
    if (!claims) return showSignIn(c, { as: "customer", next }, status);
    const me = await view(c, claims.key);
    if (typeof me === "object") return { me, who: { request: c.req.raw, credential: claims.key } };
    await session.end(claims);
    return refuse(c, me, "The key you signed in with no longer works.", next);
  }

  /** Signs in with the first of these spellings of a key that works. */
  async function signIn(c: Context<E>, [key = "", ...others]: string[], next?: string): Promise<Response> {
    const me = await view(c, key || undefined).catch((error) =>
      error instanceof Throttled && others.length > 0 ? (401 as const) : Promise.reject(error),
    );
    if (me === 401 && others.length > 0) return signIn(c, others, next);
    if (typeof me !== "object") return refuse(c, me, key.length > MAX_KEY_LENGTH ? UNKNOWN_TOKEN : UNKNOWN_KEY, next);
    await sessionOf(c).start(key);
    return c.redirect(landingOf("customer", next), 303);
  }

  const app = new Hono<E>();
  return app
    .get("/", async (c) => {
      const customer = await resume(c, 200);
      if (customer instanceof Response) return customer;
      const last = await optional(getRefusal(await options.customerBackend(c), customer.who));
      return render(c, <OverviewPage me={customer.me} last={last} />);
    })
    .route(
      "/",
      historyRoutes<E>("customer", async (c) => {
        const customer = await resume(c, 401);
        if (customer instanceof Response) return customer;
        const { me, who } = customer;
        return { role: "customer", backend: await options.customerBackend(c), account: me.id, who };
      }),
    )
    .get("/sign-in", (c) => c.redirect(ROOT))
    .post("/sign-in", async (c) => {
      await checkSignInToken(c);
      const { credential = "", next } = await formOf(c);
      try {
        return await signIn(c, await spellingsOf(await options.customerBackend(c), credential), next);
      } catch (error) {
        if (error instanceof Throttled) return showThrottledSignIn(c, { as: "customer", next }, error);
        throw error;
      }
    })
    .post("/sign-out", async (c) => {
      await sessionOf(c).signOut();
      return c.redirect(ROOT, 303);
    });
}
