import type { Context } from "hono";

/** The first release that knows the opener policy `noopener-allow-popups`. */
const RECENT_CHROMIUM = 131;

export const isHttps = (c: Context): boolean => c.req.url.startsWith("https:");

/**
 * Whether a browser says what the request is for, as it does on https and on loopback. A script can neither set
 * nor remove that header. `Sec-Fetch-Mode` would not do here, since Node's `fetch` sends it too.
 */
export const hasFetchMetadata = (c: Context): boolean => c.req.header("sec-fetch-dest") !== undefined;

/** Goes by `User-Agent`, which is safe here since a script cannot set it on a navigation. */
export function isRecentChromium(c: Context): boolean {
  const version = /Chrome\/(\d+)/.exec(c.req.header("user-agent") ?? "")?.[1];
  return hasFetchMetadata(c) && Number(version) >= RECENT_CHROMIUM;
}

/** A browser on https that is too old to tell a script's request from a person's. */
export function isOutdatedBrowser(c: Context): boolean {
  return isHttps(c) && !hasFetchMetadata(c) && /^Mozilla\//.test(c.req.header("user-agent") ?? "");
}
