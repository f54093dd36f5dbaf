/**
 * Gives the gateway's address in place of the origin's, wherever a response's headers name it. An origin
 * builds such URLs from `Host`, and a client that followed one would go round the limits.
 */
export function rewriteOriginUrls(headers: Headers, origin: URL, gatewayOrigin: string): void {
  const base = origin.pathname.replace(/\/$/, "");
  const rewrite = (text: string): string => {
    const url = /^(https?:|\/)/i.test(text) ? URL.parse(text, origin.href) : null;
    if (url?.host !== origin.host) return text;
    const inBase = base !== "" && `${url.pathname}/`.startsWith(`${base}/`);
    if (!inBase && /^\/(?![/\\])/.test(text)) return text;
    return gatewayOrigin + (inBase ? url.pathname.slice(base.length) || "/" : url.pathname) + url.search + url.hash;
  };
  for (const [name, urls] of URL_HEADERS) {
    const value = headers.get(name);
    if (value !== null) headers.set(name, value.replace(urls, rewrite));
  }

  // A browser drops a cookie whose domain is not the gateway's. With none, it is the gateway's host's.
  const ownDomain = (cookie: string): string =>
    cookie.replace(/;\s*domain=\.?([^;\s]*)\s*/gi, (attribute, domain: string) =>
      domain.toLowerCase() === origin.hostname && !new URL(gatewayOrigin).hostname.endsWith(origin.hostname)
        ? ""
        : attribute,
    );
  const cookies = headers.getSetCookie();
  if (cookies.length > 0) headers.delete("set-cookie");
  for (const cookie of cookies) headers.append("set-cookie", ownDomain(cookie));
}

/** Each header that holds URLs, and how to find them in it. */
const URL_HEADERS: [name: string, urls: RegExp][] = [
  ["location", /.+/],
  ["content-location", /.+/],
  ["link", /(?<=<)[^<>]*(?=>)/g],
  ["refresh", /(?<=url=['"]?)[^'"]+/i],
];
