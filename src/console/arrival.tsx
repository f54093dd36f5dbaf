import type { MiddlewareHandler } from "hono";
import { Layout, render } from "./parts/layout.tsx";

/**
 * A browser keeps the session's `SameSite=Strict` cookie off a link from another site. So such a link gets a page that
 * asks for the same address again, which the browser then does with the cookie. No GET changes anything.
 */
export const arrivalFromElsewhere: MiddlewareHandler = async (c, next) => {
  if (c.req.method !== "GET" || c.req.header("sec-fetch-site") !== "cross-site") return next();
  const { pathname, search } = new URL(c.req.url);
  c.header("Refresh", `0; url=${pathname}${search}`);
  return render(
    c,
    <Layout title="Opening the console" narrow>
      <p class="aside">
        <a href={pathname + search}>Go on to the console</a>
      </p>
    </Layout>,
  );
};
