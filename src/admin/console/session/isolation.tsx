// The console shares its origin with whatever pages the API serves, so the same-origin policy does not guard it.
import type { Context, MiddlewareHandler } from "hono";
import { AdminError } from "../../error.ts";
import { Layout, render } from "../parts/layout.tsx";
import { hasFetchMetadata, isOutdatedBrowser, isRecentChromium } from "./browser.ts";

/** Gives pages only to a browser's tab, and not to a script, a frame or a service worker. */
export const tabsOnly: MiddlewareHandler = (c, next) => {
  if (isOutdatedBrowser(c))
    throw new AdminError(403, "This browser is too old to keep the console safe. It sends no Sec-Fetch-Dest header.");
  if (hasFetchMetadata(c) && !isTabNavigation(c))
    throw new AdminError(403, "The console opens only in a tab of its own, and not through a script or a frame.");
  return next();
};

function isTabNavigation({ req }: Context): boolean {
  return (
    req.header("sec-fetch-dest") === "document" &&
    req.header("sec-fetch-mode") === "navigate" &&
    // A preload looks like a navigation, but its answer goes to the service worker.
    req.header("service-worker-navigation-preload") === undefined
  );
}

/**
 * Stops other windows from keeping a reference to the console's window. A browser allows one between pages of one
 * origin whose opener policies are equal, so plain `same-origin`, which many frameworks send, is not enough.
 */
export const openerPolicy: MiddlewareHandler = async (c, next) => {
  await next();
  // A browser that does not know `noopener-allow-popups` takes it for no policy at all.
  c.header("Cross-Origin-Opener-Policy", isRecentChromium(c) ? "noopener-allow-popups" : "same-origin");
  // With this, `same-origin` equals only the policy of a page that sends both headers.
  c.header("Cross-Origin-Embedder-Policy", "require-corp");
  // A tab that comes here from a page with `noopener-allow-popups` stays within reach of that page's popups.
  // With this, Chromium lets only a window that has the same header use such a handle.
  c.header("Document-Isolation-Policy", "isolate-and-require-corp");
};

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
