import type { Context } from "hono";
import { type Match, matchRoute } from "../../policy/match.ts";
import type { Policy } from "../../policy/policy.ts";

interface HonoRoute {
  method: string;
  path: string;
  /** Absent in early releases of Hono 4. */
  basePath?: string;
}

/** The app's routes that match the request. The running handler's is at `req.routeIndex`. */
export function matchedRoutes({ req }: Context): HonoRoute[] {
  // Hono 5 keeps its matches under a symbol, and its reader of them, "hono/route", would make Hono a dependency.
  const inner = req as unknown as { matchedRoutes?: HonoRoute[] } & Record<symbol, [[[unknown, HonoRoute]][]]>;
  const [matches] = Object.getOwnPropertySymbols(Object.getPrototypeOf(req));
  return (matches ? inner[matches]?.[0]?.map(([[, route]]) => route) : inner.matchedRoutes) ?? [];
}

/** Where `route()` or `basePath()` has put the app that the running middleware belongs to. */
function basePathOf(c: Context): string {
  const route = matchedRoutes(c)[c.req.routeIndex];
  return route?.basePath ?? (route?.path.endsWith("/*") ? route.path.slice(0, -2) : "");
}

/** Matches the whole path. If no route names that, other than by `/*`, it matches the path within the mounted app. */
export function matchInApp(c: Context, policy: Policy, method: string, path: string, anonymous: boolean): Match {
  const whole = matchRoute(policy, method, path, anonymous);
  if (whole.outcome === "ambiguous" || (whole.outcome === "matched" && !whole.takesAll)) return whole;
  const depth = basePathOf(c).match(/\/[^/]/g)?.length;
  if (!depth) return whole;
  const segments = path.split("/").slice(depth + 1);
  const within = matchRoute(policy, method, `/${segments.join("/")}`, anonymous);
  return within.outcome === "none" ? whole : within;
}
